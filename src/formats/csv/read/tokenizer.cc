#include "formats/csv/read/tokenizer.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

// The AVX-512 target here is the one that can compress bytes.
#undef HWY_DISABLED_TARGETS
#define HWY_DISABLED_TARGETS \
  (HWY_SSSE3 | HWY_SSE4 | HWY_AVX3 | HWY_AVX3_ZEN4 | HWY_AVX3_SPR | HWY_AVX10_2 | HWY_ALL_SVE | HWY_NEON_BF16)
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "formats/csv/read/tokenizer.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#ifndef TOWLINE_CSV_GRAMMAR
#define TOWLINE_CSV_GRAMMAR
namespace towline::csv_read {
namespace {

constexpr size_t kStride = 64;

// The grammar. The vector code does the same for a stride with no escape and no stray quote.
inline State NextState(const Dialect& dialect, State state, char c) {
  const bool is_break = c == dialect.delimiter || c == '\n' || c == '\r';
  const bool is_quote = c == dialect.quote && c != '\0';
  const bool is_escape = c == dialect.escape && c != '\0';
  switch (state) {
    case State::kFieldStart:
      if (is_quote) return State::kQuoted;
      [[fallthrough]];
    case State::kUnquoted:
      if (is_escape && dialect.quote == '\0') return State::kEscaped;
      return is_break ? State::kFieldStart : State::kUnquoted;
    case State::kQuoted:
      if (is_escape) return State::kEscaped;
      return is_quote ? State::kAfterQuote : State::kQuoted;
    case State::kAfterQuote:
      if (is_quote) return State::kQuoted;
      return is_break ? State::kFieldStart : State::kMalformed;
    case State::kEscaped:
      return dialect.quote == '\0' ? State::kUnquoted : State::kQuoted;
    case State::kMalformed:
      break;
  }
  return State::kMalformed;
}

inline bool EndsLine(const char* at) { return at[0] == '\n' || (at[0] == '\r' && at[1] != '\n'); }

void ScanByteByByte(const Dialect& dialect, const char* text, size_t end, Scan& result, uint32_t* field_ends) {
  Scan scan = result;
  for (; scan.position < end; ++scan.position) {
    const char* at = text + scan.position;
    const State before = scan.state;
    scan.state = NextState(dialect, before, *at);
    if (scan.state == State::kMalformed) break;
    scan.has_quotes |= scan.state == State::kQuoted;
    scan.has_escapes |= scan.state == State::kEscaped || (before == State::kAfterQuote && scan.state == State::kQuoted);
    if (scan.state != State::kFieldStart) continue;
    if (EndsLine(at)) {
      ++scan.records;
      scan.records_end = scan.position + 1;
    } else if (*at == '\r') {
      continue;
    }
    if (field_ends != nullptr)
      field_ends[scan.fields] = scan.position | (before == State::kAfterQuote ? kAfterQuoteFlag : 0);
    ++scan.fields;
  }
  result = scan;
}

}  // namespace
}  // namespace towline::csv_read
#endif

HWY_BEFORE_NAMESPACE();
namespace towline::csv_read::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

using Bytes = hn::CappedTag<uint8_t, kStride>;

HWY_INLINE uint64_t Matches(const char* stride, char wanted) {
  const Bytes tag;
  uint64_t bits = 0;
  HWY_UNROLL(4)
  for (size_t i = 0; i < kStride; i += hn::Lanes(tag)) {
    const auto bytes = hn::LoadU(tag, reinterpret_cast<const uint8_t*>(stride) + i);
    bits |= hn::BitsFromMask(tag, hn::Eq(bytes, hn::Set(tag, static_cast<uint8_t>(wanted)))) << i;
  }
  return bits;
}

// Bit i is the parity of bits 0 to i.
HWY_INLINE uint64_t RunningParity(uint64_t bits) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
  const hn::Full128<uint64_t> tag;
  return hn::GetLane(hn::CLMulLower(hn::Set(tag, bits), hn::Set(tag, ~uint64_t{0})));
#else
  for (int shift = 1; shift < 64; shift *= 2) bits ^= bits << shift;
  return bits;
#endif
}

// Writes more positions than `ends` has bits, which spares a branch on each.
HWY_INLINE void StorePositions(uint64_t ends, uint64_t after_quote, uint32_t base, uint32_t* out) {
  const int count = std::popcount(ends);
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3_DL
  // The flag is each offset's sign, which widening carries to the top bit.
  const hn::RebindToSigned<Bytes> tag;
  const hn::ScalableTag<int32_t> wide;
  const hn::Rebind<int8_t, decltype(wide)> narrow;
  const auto mask = [&](uint64_t bits) { return hn::LoadMaskBits(tag, reinterpret_cast<const uint8_t*>(&bits)); };
  const auto all = hn::IfThenElse(mask(after_quote), hn::Iota(tag, -128), hn::Iota(tag, 0));
  const auto offsets = hn::Compress(all, mask(ends));
  const auto store = [&](auto sixteen, int first) HWY_ATTR {
    const auto widened = hn::PromoteTo(wide, hn::ResizeBitCast(narrow, sixteen));
    const auto flagged = hn::And(widened, hn::Set(wide, static_cast<int32_t>(kAfterQuoteFlag | (kStride - 1))));
    hn::StoreU(hn::Add(flagged, hn::Set(wide, base)), wide, reinterpret_cast<int32_t*>(out) + first);
  };
  store(offsets, 0);
  if (count <= 16) return;
  store(hn::SlideDownBlocks<1>(tag, offsets), 16);
  store(hn::SlideDownBlocks<2>(tag, offsets), 32);
  store(hn::SlideDownBlocks<3>(tag, offsets), 48);
#else
  constexpr int kGroup = 12;
  uint64_t rest = ends;
  for (int first = 0; first < count; first += kGroup) {
    HWY_UNROLL(12)
    for (int i = 0; i < kGroup; ++i) {
      out[first + i] = base + std::countr_zero(rest);
      rest &= rest - 1;
    }
  }
  for (rest = ends & after_quote; rest != 0; rest &= rest - 1) {
    out[std::popcount(ends & (rest ^ (rest - 1))) - 1] |= kAfterQuoteFlag;
  }
#endif
}

// A bit for each byte of some strides. Marking and storing are separate loops, so that neither waits for the other.
struct Marks {
  static constexpr size_t kMostStrides = 64;
  std::array<uint64_t, kMostStrides> field_ends;
  std::array<uint64_t, kMostStrides> record_ends;
  std::array<uint64_t, kMostStrides> after_quote;
};

// Marks up to `strides`, and stops before one that needs the byte-by-byte grammar. Returns how many it marked.
HWY_NOINLINE size_t MarkStrides(const Dialect dialect, const char* text, size_t strides, Scan& scan, Marks& marks) {
  const uint64_t quoting = dialect.quote == '\0' ? 0 : ~uint64_t{0};
  uint64_t was_inside = scan.state == State::kQuoted ? ~uint64_t{0} : 0;
  uint64_t was_break = scan.state == State::kFieldStart ? 1 : 0;
  uint64_t was_closing = scan.state == State::kAfterQuote ? 1 : 0;
  uint64_t seen_quotes = 0;
  uint64_t seen_doubled = 0;
  size_t index = 0;
  for (; index < strides; ++index, text += kStride) {
    if (dialect.escape != '\0' && Matches(text, dialect.escape) != 0) break;
    const uint64_t quotes = Matches(text, dialect.quote) & quoting;
    const uint64_t delimiters = Matches(text, dialect.delimiter);
    const uint64_t returns = Matches(text, '\r');
    const uint64_t feeds = Matches(text, '\n');

    const uint64_t inside = RunningParity(quotes) ^ was_inside;
    const uint64_t breaks = (delimiters | returns | feeds) & ~inside;
    const uint64_t opening = quotes & inside;
    const uint64_t closing = quotes & ~inside;
    const uint64_t after_break = (breaks << 1) | was_break;
    const uint64_t after_closing = (closing << 1) | was_closing;
    if (((opening & ~(after_break | after_closing)) | (after_closing & ~(breaks | quotes))) != 0) break;
    was_inside = static_cast<int64_t>(inside) >> 63;
    was_break = breaks >> 63;
    was_closing = closing >> 63;
    seen_quotes |= quotes;
    seen_doubled |= opening & after_closing;

    const uint64_t ends = breaks & ~(returns & Matches(text + 1, '\n'));
    marks.field_ends[index] = ends;
    marks.record_ends[index] = ends & ~delimiters;
    marks.after_quote[index] = after_closing;
  }

  scan.state = was_break != 0 ? State::kFieldStart : State::kUnquoted;
  if (was_closing != 0) scan.state = State::kAfterQuote;
  if (was_inside != 0) scan.state = State::kQuoted;
  scan.has_quotes |= seen_quotes != 0;
  scan.has_escapes |= seen_doubled != 0;
  return index;
}

HWY_INLINE void TakeMarks(const Marks& marks, size_t strides, Scan& scan, uint32_t* field_ends) {
  const size_t position = scan.position;
  size_t fields = scan.fields;
  int64_t records = 0;
  for (size_t index = 0; index < strides; ++index) {
    if (field_ends != nullptr) {
      StorePositions(marks.field_ends[index], marks.after_quote[index], position + index * kStride,
                     field_ends + fields);
    }
    fields += std::popcount(marks.field_ends[index]);
    records += std::popcount(marks.record_ends[index]);
  }
  if (records > 0) {
    size_t last = strides - 1;
    while (marks.record_ends[last] == 0) --last;
    scan.records_end = position + last * kStride + std::bit_width(marks.record_ends[last]);
  }
  scan.fields = fields;
  scan.records += records;
  scan.position += strides * kStride;
}

void ScanStrides(const Dialect& dialect, const char* text, size_t size, Scan& scan, uint32_t* field_ends) {
  Marks marks;
  while (scan.position < size && scan.state != State::kMalformed) {
    const size_t strides = std::min(Marks::kMostStrides, (size - scan.position) / kStride);
    const size_t marked =
        scan.state == State::kEscaped ? 0 : MarkStrides(dialect, text + scan.position, strides, scan, marks);
    TakeMarks(marks, marked, scan, field_ends);
    if (marked < Marks::kMostStrides)
      ScanByteByByte(dialect, text, std::min(size, scan.position + kStride), scan, field_ends);
  }
}

// Every quote in `content` is one of a pair.
uint32_t UndoubleQuotes(char quote, char* content, uint32_t size) {
  const Bytes tag;
  uint32_t kept = 0;
  uint64_t was_odd = 0;
  for (uint32_t position = 0; position < size; position += kStride) {
    const uint32_t count = std::min<uint32_t>(kStride, size - position);
    const uint64_t valid = ~uint64_t{0} >> (kStride - count);
    const uint64_t quotes = Matches(content + position, quote) & valid;
    if (quotes == 0 && kept == position) {
      kept += count;
      continue;
    }
    const uint64_t odd = RunningParity(quotes) ^ was_odd;
    was_odd = static_cast<int64_t>(odd) >> 63;
    uint64_t dropped = quotes & odd;
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3_DL
    const uint64_t keep = valid & ~dropped;
    auto* bytes = reinterpret_cast<uint8_t*>(content);
    const auto mask = hn::LoadMaskBits(tag, reinterpret_cast<const uint8_t*>(&keep));
    hn::StoreN(hn::Compress(hn::LoadU(tag, bytes + position), mask), tag, bytes + kept, std::popcount(keep));
    kept += std::popcount(keep);
#else
    std::ignore = tag;
    for (uint32_t from = 0; from < count; dropped &= dropped - 1) {
      const uint32_t to = std::min<uint32_t>(count, std::countr_zero(dropped));
      std::memmove(content + kept, content + position + from, to - from);
      kept += to - from;
      from = to + 1;
    }
#endif
  }
  return kept;
}

void TransposeEnds(const uint32_t* ends, size_t width, size_t rows, size_t columns, uint32_t* out, size_t out_stride) {
  const hn::Full128<uint32_t> tag;
  const hn::Full128<uint64_t> pairs;
  for (size_t row = 0; row < rows; row += 4) {
    const auto row_at = [&](size_t below) { return ends + std::min(row + below, rows - 1) * width; };
    const std::array<const uint32_t*, 4> from = {row_at(0), row_at(1), row_at(2), row_at(3)};
    for (size_t column = 0; column < columns; column += 4) {
      const auto load = [&](size_t below) HWY_ATTR { return hn::LoadU(tag, from[below] + column); };
      const auto store = [&](auto values, size_t right) HWY_ATTR {
        hn::StoreU(hn::BitCast(tag, values), tag, out + (column + right) * out_stride + row);
      };
      const auto upper_left = hn::BitCast(pairs, hn::InterleaveLower(tag, load(0), load(1)));
      const auto lower_left = hn::BitCast(pairs, hn::InterleaveLower(tag, load(2), load(3)));
      const auto upper_right = hn::BitCast(pairs, hn::InterleaveUpper(tag, load(0), load(1)));
      const auto lower_right = hn::BitCast(pairs, hn::InterleaveUpper(tag, load(2), load(3)));
      store(hn::InterleaveLower(pairs, upper_left, lower_left), 0);
      store(hn::InterleaveUpper(pairs, upper_left, lower_left), 1);
      store(hn::InterleaveLower(pairs, upper_right, lower_right), 2);
      store(hn::InterleaveUpper(pairs, upper_right, lower_right), 3);
    }
  }
}

ColumnCounts MeasureFields(const uint32_t* ends_before, const uint32_t* ends, int64_t rows, uint32_t* begins,
                           uint32_t* sizes, uint64_t* filled) {
  const hn::CappedTag<uint32_t, 16> tag;
  const auto position = hn::Set(tag, ~kAfterQuoteFlag);
  auto quoted_fields = hn::Zero(tag);
  int64_t filled_count = 0;
  for (int64_t first = 0; first < rows; first += 64) {
    uint64_t word = 0;
    HWY_UNROLL(4)
    for (size_t i = 0; i < 64; i += hn::Lanes(tag)) {
      const int64_t row = first + static_cast<int64_t>(i);
      const auto present = hn::FirstN(tag, std::max<int64_t>(rows - row, 0));
      const auto end = hn::IfThenElseZero(present, hn::LoadU(tag, ends + row));
      const auto begin = hn::IfThenElseZero(present, hn::Add(hn::LoadU(tag, ends_before + row), hn::Set(tag, 1)));
      const auto quoted = hn::ShiftRight<31>(end);
      const auto content = hn::Add(hn::And(begin, position), quoted);
      const auto size = hn::Sub(hn::Sub(hn::And(end, position), quoted), content);
      hn::StoreU(content, tag, begins + row);
      hn::StoreU(size, tag, sizes + row);
      quoted_fields = hn::Add(quoted_fields, quoted);
      word |= hn::BitsFromMask(tag, hn::Ne(size, hn::Zero(tag))) << i;
    }
    filled[first / 64] = word;
    filled_count += std::popcount(word);
  }
  return {filled_count, hn::ReduceSum(tag, quoted_fields)};
}

}  // namespace towline::csv_read::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace towline::csv_read {

HWY_EXPORT(ScanStrides);
HWY_EXPORT(UndoubleQuotes);
HWY_EXPORT(TransposeEnds);
HWY_EXPORT(MeasureFields);

void ScanText(const Dialect& dialect, std::string_view text, Scan& scan, uint32_t* field_ends) {
  HWY_DYNAMIC_DISPATCH(ScanStrides)(dialect, text.data(), text.size(), scan, field_ends);
}

size_t FirstRecordEnd(const Dialect& dialect, std::string_view text, State state) {
  for (size_t position = 0; position < text.size(); ++position) {
    state = NextState(dialect, state, text[position]);
    if (state == State::kFieldStart && EndsLine(&text[position])) return position + 1;
  }
  return text.size();
}

int64_t CountLines(std::string_view text) {
  Scan scan;
  ScanText({.quote = '\0'}, text, scan);
  return scan.records;
}

uint32_t Unescape(const Dialect& dialect, char* content, uint32_t size) {
  uint32_t kept = 0;
  if (dialect.escape == '\0') {
    kept = HWY_DYNAMIC_DISPATCH(UndoubleQuotes)(dialect.quote, content, size);
  } else {
    const bool quoted = dialect.quote != '\0';
    const auto is_protected = [&](char c) {
      return c == dialect.escape || (quoted ? c == dialect.quote : c == dialect.delimiter || c == '\n' || c == '\r');
    };
    for (uint32_t position = 0; position < size; ++position) {
      const char c = content[position];
      const bool escapes = c == dialect.escape && position + 1 < size && is_protected(content[position + 1]);
      if (escapes || (quoted && c == dialect.quote)) ++position;
      content[kept++] = content[position];
    }
  }
  if (kept < size) std::memset(content + kept, ' ', size - kept);
  return kept;
}

void EndsByColumn(const uint32_t* ends, size_t width, size_t rows, size_t columns, uint32_t* out, size_t out_stride) {
  HWY_DYNAMIC_DISPATCH(TransposeEnds)(ends, width, rows, columns, out, out_stride);
}

ColumnCounts FindContents(const uint32_t* ends_before, const uint32_t* ends, int64_t rows, uint32_t* begins,
                          uint32_t* sizes, uint64_t* filled) {
  return HWY_DYNAMIC_DISPATCH(MeasureFields)(ends_before, ends, rows, begins, sizes, filled);
}

}  // namespace towline::csv_read
#endif
