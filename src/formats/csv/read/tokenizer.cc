#include "formats/csv/read/tokenizer.h"

#include <bit>
#include <cstring>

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
    if (field_ends != nullptr) field_ends[scan.fields] = scan.position;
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

// Writes more than `count` positions, which spares a branch on each.
HWY_INLINE void StorePositions(uint64_t bits, int count, uint32_t base, uint32_t* out) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3_DL
  const Bytes tag;
  const hn::ScalableTag<uint32_t> wide;
  const hn::Rebind<uint8_t, decltype(wide)> narrow;
  auto offsets = hn::Compress(hn::Iota(tag, 0), hn::LoadMaskBits(tag, reinterpret_cast<const uint8_t*>(&bits)));
  do {
    hn::StoreU(hn::Add(hn::PromoteTo(wide, hn::ResizeBitCast(narrow, offsets)), hn::Set(wide, base)), wide, out);
    offsets = hn::SlideDownBlocks<1>(tag, offsets);
    out += 16;
    count -= 16;
  } while (count > 0);
#else
  constexpr int kGroup = 12;
  for (; count > 0; count -= kGroup) {
    HWY_UNROLL(12)
    for (int i = 0; i < kGroup; ++i) {
      *out++ = base + std::countr_zero(bits);
      bits &= bits - 1;
    }
  }
#endif
}

// Scans whole strides, and stops before one that needs the byte-by-byte grammar.
HWY_INLINE void ScanRegularStrides(const Dialect dialect, const char* text, size_t size, Scan& scan,
                                   uint32_t* field_ends) {
  uint64_t was_inside = scan.state == State::kQuoted ? ~uint64_t{0} : 0;
  uint64_t was_break = scan.state == State::kFieldStart ? 1 : 0;
  uint64_t was_closing = scan.state == State::kAfterQuote ? 1 : 0;
  uint64_t seen_quotes = 0;
  uint64_t seen_doubled = 0;
  size_t position = scan.position;
  size_t fields = scan.fields;
  size_t records_end = scan.records_end;
  int64_t records = scan.records;

  for (; position + kStride <= size; position += kStride) {
    const char* stride = text + position;
    if (dialect.escape != '\0' && Matches(stride, dialect.escape) != 0) break;
    const uint64_t quotes = dialect.quote == '\0' ? 0 : Matches(stride, dialect.quote);
    const uint64_t delimiters = Matches(stride, dialect.delimiter);
    const uint64_t returns = Matches(stride, '\r');
    uint64_t line_ends = Matches(stride, '\n');

    const uint64_t inside = RunningParity(quotes) ^ was_inside;
    const uint64_t breaks = (delimiters | returns | line_ends) & ~inside;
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

    line_ends = (line_ends | (returns & ~Matches(stride + 1, '\n'))) & ~inside;
    records += std::popcount(line_ends);
    // Arithmetic, because a branch on whether a line ends here cannot be predicted.
    const size_t after_line = position + kStride - std::countl_zero(line_ends | 1);
    records_end = std::max(records_end, after_line & -static_cast<size_t>(line_ends != 0));
    const uint64_t ends = line_ends | (delimiters & ~inside);
    const int count = std::popcount(ends);
    if (field_ends != nullptr) StorePositions(ends, count, position, field_ends + fields);
    fields += count;
  }

  State state = was_break != 0 ? State::kFieldStart : State::kUnquoted;
  if (was_closing != 0) state = State::kAfterQuote;
  if (was_inside != 0) state = State::kQuoted;
  scan = {state,
          position,
          records_end,
          records,
          fields,
          scan.has_quotes || seen_quotes != 0,
          scan.has_escapes || seen_doubled != 0};
}

void ScanStrides(const Dialect& dialect, const char* text, size_t size, Scan& scan, uint32_t* field_ends) {
  while (scan.position < size && scan.state != State::kMalformed) {
    if (scan.state != State::kEscaped) ScanRegularStrides(dialect, text, size, scan, field_ends);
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

int64_t MarkNonZero(const uint32_t* sizes, int64_t count, uint64_t* bits) {
  const hn::CappedTag<uint32_t, 16> tag;
  int64_t marked = 0;
  for (int64_t first = 0; first < count; first += 64) {
    uint64_t word = 0;
    for (size_t i = 0; i < 64; i += hn::Lanes(tag)) {
      word |= hn::BitsFromMask(tag, hn::Ne(hn::LoadU(tag, sizes + first + i), hn::Zero(tag))) << i;
    }
    if (count - first < 64) word &= (uint64_t{1} << (count - first)) - 1;
    bits[first / 64] = word;
    marked += std::popcount(word);
  }
  return marked;
}

}  // namespace towline::csv_read::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace towline::csv_read {

HWY_EXPORT(ScanStrides);
HWY_EXPORT(UndoubleQuotes);
HWY_EXPORT(MarkNonZero);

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

int64_t MarkNonEmpty(const uint32_t* sizes, int64_t count, uint64_t* bits) {
  return HWY_DYNAMIC_DISPATCH(MarkNonZero)(sizes, count, bits);
}

}  // namespace towline::csv_read
#endif
