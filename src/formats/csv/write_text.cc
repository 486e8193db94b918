#include "formats/csv/write_text.h"

#include <algorithm>
#include <bit>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "formats/csv/write_text.cc"
#ifndef HWY_DISABLED_TARGETS
#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_SSE4 | HWY_AVX3_DL | HWY_AVX3_ZEN4 | HWY_AVX3_SPR | HWY_AVX10_2)
#endif
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace towline::csv::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr size_t kMostLanes = render::kOverrunBytes;
using Tag = hn::CappedTag<uint8_t, kMostLanes>;

// Copies values a whole vector at a time.
class FieldCopier {
 public:
  // No byte at or after `limit` is read.
  FieldCopier(const Quoting& quoting, const char* limit)
      : limit_(limit),
        delimiter_(quoting.delimiter()),
        quote_(quoting.quote() != '\0' ? quoting.quote() : '\n'),
        escape_(quoting.quote() != '\0' ? quoting.escape() : '\n') {}

  // False, with a part of it copied, if the value has a character that needs quotes.
  HWY_INLINE bool CopyPlain(std::string_view value, char* out) const {
    size_t done = 0;
    do {
      const auto bytes = Copy(value.data() + done, out + done);
      if (FirstBits(Special(bytes), value.size() - done) != 0) return false;
      done += hn::Lanes(Tag());
    } while (done < value.size());
    return true;
  }

  HWY_INLINE char* CopyQuoted(std::string_view value, char* out) const {
    *out++ = quote_;
    for (size_t done = 0; done < value.size(); done += hn::Lanes(Tag())) {
      const auto bytes = Copy(value.data() + done, out + done);
      for (uint64_t bits = FirstBits(Escaped(bytes), value.size() - done); bits != 0; bits &= bits - 1) {
        const size_t at = done + std::countr_zero(bits);
        out++[at] = escape_;
        Copy(value.data() + at, out + at);
      }
    }
    out[value.size()] = quote_;
    return out + value.size() + 1;
  }

  // Whether no value in this run of values can need quotes, unless it is empty. It reads a vector past the run.
  HWY_INLINE bool AllPlain(std::string_view run, const Quoting& quoting) const {
    for (size_t done = 0; done < run.size(); done += hn::Lanes(Tag())) {
      const auto* at = reinterpret_cast<const uint8_t*>(run.data() + done);
      const Vector bytes = hn::LoadU(Tag(), at);
      const Vector next = hn::LoadU(Tag(), at + 1);
      Mask found = Special(bytes);
      for (const std::string& start : quoting.reserved_starts()) {
        const Mask first = Are(bytes, start[0]);
        found = hn::Or(found, start.size() == 1 ? first : hn::And(first, Are(next, start[1])));
      }
      if (FirstBits(found, run.size() - done) != 0) return false;
    }
    return true;
  }

 private:
  using Vector = hn::Vec<Tag>;
  using Mask = hn::Mask<Tag>;

  HWY_INLINE Vector Copy(const char* in, char* out) const {
    const auto* from = reinterpret_cast<const uint8_t*>(in);
    const auto readable = static_cast<size_t>(limit_ - in);
    const Vector bytes = HWY_LIKELY(readable >= kMostLanes) ? hn::LoadU(Tag(), from) : hn::LoadN(Tag(), from, readable);
    hn::StoreU(bytes, Tag(), reinterpret_cast<uint8_t*>(out));
    return bytes;
  }

  static HWY_INLINE Mask Are(Vector bytes, char c) { return hn::Eq(bytes, hn::Set(Tag(), static_cast<uint8_t>(c))); }
  HWY_INLINE Mask Escaped(Vector bytes) const { return hn::Or(Are(bytes, quote_), Are(bytes, escape_)); }

  HWY_INLINE Mask Special(Vector bytes) const {
    return hn::Or(hn::Or(Escaped(bytes), Are(bytes, delimiter_)), hn::Or(Are(bytes, '\n'), Are(bytes, '\r')));
  }

  static HWY_INLINE uint64_t FirstBits(Mask mask, size_t count) {
    uint64_t bits = 0;
    hn::StoreMaskBits(Tag(), hn::And(mask, hn::FirstN(Tag(), std::min(count, kMostLanes))),
                      reinterpret_cast<uint8_t*>(&bits));
    return bits;
  }

  const char* limit_;
  char delimiter_;
  char quote_;
  char escape_;
};

// Writes those of the rows whose values take one short copy, and returns the others.
template <size_t MostBytes>
HWY_INLINE uint64_t CopyShortValues(const char* data, const int32_t* offsets, uint64_t rows,
                                    const render::Cells& cells) {
  char** const cursors = cells.cursors.data();
  const char terminator = cells.terminator;
  uint64_t others = 0;
  render::ForEachRow(rows, [&](size_t i) {
    const auto size = static_cast<uint32_t>(offsets[i + 1] - offsets[i]);
    if (HWY_UNLIKELY(size - 1 >= MostBytes)) {
      others |= uint64_t{1} << i;
      return;
    }
    char* const out = cursors[i];
    std::memcpy(out, data + offsets[i], MostBytes);
    out[size] = terminator;
    cursors[i] = out + size + 1;
  });
  return others;
}

int64_t WriteTextFields(const arrow::ArrayData& text, const render::Cells& cells, const Quoting& quoting) {
  const int32_t* offsets = text.GetValues<int32_t>(1) + cells.first_row;
  const std::string_view data = text.buffers[2] ? std::string_view(*text.buffers[2]) : "";
  const FieldCopier copier(quoting, data.end());
  uint64_t rows = render::WriteNullCells(text, cells);

  // Short values are quicker to look through all at once than one by one.
  const size_t count = cells.cursors.size();
  const std::string_view run(data.data() + offsets[0], offsets[count] - offsets[0]);
  const bool quote_all = quoting.all_reserved();
  if (!quote_all && run.size() <= 16 * count && offsets[count] + kMostLanes < data.size() &&
      copier.AllPlain(run, quoting)) {
    rows = run.size() <= 6 * count ? CopyShortValues<16>(data.data(), offsets, rows, cells)
                                   : CopyShortValues<32>(data.data(), offsets, rows, cells);
  }

  char** const cursors = cells.cursors.data();
  const char terminator = cells.terminator;
  for (; rows != 0; rows &= rows - 1) {
    const int i = std::countr_zero(rows);
    const std::string_view value(data.data() + offsets[i], offsets[i + 1] - offsets[i]);
    char* end = cursors[i] + value.size();
    if (HWY_UNLIKELY(quote_all || !copier.CopyPlain(value, cursors[i]) ||
                     (quoting.MayBeReserved(value) && quoting.IsReserved(value)))) {
      if (quoting.quote() == '\0') return cells.first_row + i;
      end = copier.CopyQuoted(value, cursors[i]);
    }
    *end = terminator;
    cursors[i] = end + 1;
  }
  return -1;
}

void JoinSlots(std::span<char* const> starts, std::span<char* const> ends, char* out) {
  // Copying as much for every line as the longest needs spares a branch that could not be predicted.
  size_t longest = 0;
  for (size_t i = 0; i < starts.size(); ++i) longest = std::max<size_t>(longest, ends[i] - starts[i]);
  const size_t least = std::min(longest, kJoinOverrunBytes - kMostLanes);
  for (size_t i = 0; i < starts.size(); ++i) {
    const auto* line = reinterpret_cast<const uint8_t*>(starts[i]);
    const size_t size = ends[i] - starts[i];
    for (size_t done = 0; done < std::max(size, least); done += hn::Lanes(Tag())) {
      hn::StoreU(hn::LoadU(Tag(), line + done), Tag(), reinterpret_cast<uint8_t*>(out + done));
    }
    out += size;
  }
}

}  // namespace
}  // namespace towline::csv::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace towline::csv {

HWY_EXPORT(WriteTextFields);
HWY_EXPORT(JoinSlots);

void JoinLines(std::span<char* const> starts, std::span<char* const> ends, char* out) {
  HWY_DYNAMIC_DISPATCH(JoinSlots)(starts, ends, out);
}

int64_t WriteTextCells(const arrow::ArrayData& text, const render::Cells& cells, const Quoting& quoting) {
  return HWY_DYNAMIC_DISPATCH(WriteTextFields)(text, cells, quoting);
}

void Quoting::ReserveWord(std::string_view word) {
  words_.emplace_back(word);
  if (word.empty()) return;
  reserved_starts_.emplace_back(word.substr(0, 2));
  const auto bit = static_cast<uint8_t>(2U << words_.size() % 7);
  rules_by_first_[static_cast<uint8_t>(word.front())] |= bit;
  rules_by_last_[static_cast<uint8_t>(word.back())] |= bit;
}

void Quoting::ReservePrefix(std::string_view prefix) {
  prefixes_.emplace_back(prefix);
  reserved_starts_.emplace_back(prefix.substr(0, 2));
  rules_by_first_[static_cast<uint8_t>(prefix.front())] |= 1U;
  for (uint8_t& rules : rules_by_last_) rules |= 1U;
}

bool Quoting::IsReserved(std::string_view value) const {
  return std::ranges::contains(words_, value) ||
         std::ranges::any_of(prefixes_, [&](const std::string& prefix) { return value.starts_with(prefix); });
}

}  // namespace towline::csv
#endif
