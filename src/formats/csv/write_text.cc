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

// Copies values a whole vector at a time, of up to `MostLanes` bytes.
template <size_t MostLanes>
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
      const auto special =
          hn::Or(hn::Or(Escaped(bytes), Are(bytes, delimiter_)), hn::Or(Are(bytes, '\n'), Are(bytes, '\r')));
      if (FirstBits(special, value.size() - done) != 0) return false;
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

 private:
  using Tag = hn::CappedTag<uint8_t, MostLanes>;
  using Vector = hn::Vec<Tag>;
  using Mask = hn::Mask<Tag>;

  HWY_INLINE Vector Copy(const char* in, char* out) const {
    const auto* from = reinterpret_cast<const uint8_t*>(in);
    const auto readable = static_cast<size_t>(limit_ - in);
    const Vector bytes = HWY_LIKELY(readable >= MostLanes) ? hn::LoadU(Tag(), from) : hn::LoadN(Tag(), from, readable);
    hn::StoreU(bytes, Tag(), reinterpret_cast<uint8_t*>(out));
    return bytes;
  }

  static HWY_INLINE Mask Are(Vector bytes, char c) { return hn::Eq(bytes, hn::Set(Tag(), static_cast<uint8_t>(c))); }
  HWY_INLINE Mask Escaped(Vector bytes) const { return hn::Or(Are(bytes, quote_), Are(bytes, escape_)); }

  static HWY_INLINE uint64_t FirstBits(Mask mask, size_t count) {
    uint64_t bits = 0;
    hn::StoreMaskBits(Tag(), hn::And(mask, hn::FirstN(Tag(), std::min(count, MostLanes))),
                      reinterpret_cast<uint8_t*>(&bits));
    return bits;
  }

  const char* limit_;
  char delimiter_;
  char quote_;
  char escape_;
};

template <size_t MostLanes>
HWY_NOINLINE int64_t WriteFields(const arrow::ArrayData& text, const render::Cells& cells, const Quoting& quoting) {
  static_assert(MostLanes <= render::kOverrunBytes);
  const int32_t* offsets = text.GetValues<int32_t>(1) + cells.first_row;
  const std::string_view data = text.buffers[2] ? std::string_view(*text.buffers[2]) : "";
  const FieldCopier<MostLanes> copier(quoting, data.end());
  char** const cursors = cells.cursors.data();
  const char terminator = cells.terminator;
  for (uint64_t rows = render::WriteNullCells(text, cells); rows != 0; rows &= rows - 1) {
    const int i = std::countr_zero(rows);
    const std::string_view value(data.data() + offsets[i], offsets[i + 1] - offsets[i]);
    char* end = cursors[i] + value.size();
    if (HWY_UNLIKELY(!copier.CopyPlain(value, cursors[i]) ||
                     (quoting.MayBeReserved(value) && quoting.IsReserved(value)))) {
      if (quoting.quote() == '\0') return cells.first_row + i;
      end = copier.CopyQuoted(value, cursors[i]);
    }
    *end = terminator;
    cursors[i] = end + 1;
  }
  return -1;
}

int64_t WriteTextFields(const arrow::ArrayData& text, const render::Cells& cells, const Quoting& quoting) {
  // A wide store mostly crosses a cache line, which is wasted on short values.
  const int32_t* offsets = text.GetValues<int32_t>(1) + cells.first_row;
  const size_t rows = cells.cursors.size();
  const bool short_values = std::cmp_less_equal(offsets[rows] - offsets[0], 16 * rows);
  return short_values ? WriteFields<32>(text, cells, quoting) : WriteFields<64>(text, cells, quoting);
}

}  // namespace
}  // namespace towline::csv::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace towline::csv {

HWY_EXPORT(WriteTextFields);

int64_t WriteTextCells(const arrow::ArrayData& text, const render::Cells& cells, const Quoting& quoting) {
  return HWY_DYNAMIC_DISPATCH(WriteTextFields)(text, cells, quoting);
}

void Quoting::ReserveWord(std::string_view word) {
  words_.emplace_back(word);
  if (word.empty()) return;
  const auto bit = static_cast<uint8_t>(2U << words_.size() % 7);
  rules_by_first_[static_cast<uint8_t>(word.front())] |= bit;
  rules_by_last_[static_cast<uint8_t>(word.back())] |= bit;
}

void Quoting::ReservePrefix(std::string_view prefix) {
  prefixes_.emplace_back(prefix);
  rules_by_first_[static_cast<uint8_t>(prefix.front())] |= 1U;
  for (uint8_t& rules : rules_by_last_) rules |= 1U;
}

bool Quoting::IsReserved(std::string_view value) const {
  return std::ranges::contains(words_, value) ||
         std::ranges::any_of(prefixes_, [&](const std::string& prefix) { return value.starts_with(prefix); });
}

}  // namespace towline::csv
#endif
