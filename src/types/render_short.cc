#include "types/render_short.h"

#include <array>
#include <bit>

#include "types/render_digits.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "types/render_short.cc"
#ifndef HWY_DISABLED_TARGETS
#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_SSE4 | HWY_AVX3_DL | HWY_AVX3_ZEN4 | HWY_AVX3_SPR | HWY_AVX10_2)
#endif
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace towline::render::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Words = hn::CappedTag<uint64_t, 8>;

// SplitDigits in each lane.
HWY_INLINE hn::Vec<Words> SplitAllDigits(hn::Vec<Words> numbers) {
  const Words d64;
  const hn::Repartition<uint32_t, Words> d32;
  const hn::Repartition<uint16_t, Words> d16;
  const auto high = hn::ShiftRight<40>(hn::MulEven(hn::BitCast(d32, numbers), hn::Set(d32, 109951163)));
  const auto low = hn::Sub(numbers, hn::MulEven(hn::BitCast(d32, high), hn::Set(d32, 10000)));
  const auto fours = hn::BitCast(d16, hn::Or(high, hn::ShiftLeft<32>(low)));
  const auto hundreds = hn::ShiftRight<3>(hn::MulHigh(fours, hn::Set(d16, 5243)));
  const auto rest = hn::Sub(fours, hn::Mul(hundreds, hn::Set(d16, 100)));
  const auto pairs = hn::Or(hundreds, hn::BitCast(d16, hn::ShiftLeft<16>(hn::BitCast(d32, rest))));
  const auto tens = hn::MulHigh(pairs, hn::Set(d16, 6554));
  return hn::BitCast(d64, hn::Or(tens, hn::ShiftLeft<8>(hn::Sub(pairs, hn::Mul(tens, hn::Set(d16, 10))))));
}

// A cell is two words: the sign and the whole part, then the mark, the fraction and the terminator.
uint64_t WriteShortCells(const int64_t* numbers, int scale, uint64_t rows, const Cells& cells) {
  const Words d;
  const hn::RebindToSigned<Words> signed_d;
  alignas(64) std::array<uint64_t, Cells::kMostRows> heads;
  alignas(64) std::array<uint64_t, Cells::kMostRows> head_sizes;
  alignas(64) std::array<uint64_t, Cells::kMostRows> tails;
  const int tail_size = scale == 0 ? 1 : scale + 2;
  const uint64_t tail_frame = (scale == 0 ? 0 : static_cast<uint8_t>(cells.decimal)) |
                              uint64_t{static_cast<uint8_t>(cells.terminator)} << 8 * (tail_size - 1);
  uint64_t short_rows = 0;
  for (size_t i = 0; i < Cells::kMostRows; i += hn::Lanes(d)) {
    const auto values = hn::LoadU(signed_d, numbers + i);
    const auto negative = hn::RebindMask(d, hn::IsNegative(values));
    const auto magnitudes = hn::BitCast(d, hn::Abs(values));
    const auto limits = hn::IfThenElse(negative, hn::Set(d, kEightDigits / 10), hn::Set(d, kEightDigits));
    std::array<uint8_t, 8> bits{};
    hn::StoreMaskBits(d, hn::Lt(magnitudes, limits), bits.data());
    short_rows |= uint64_t{bits[0]} << i;

    const auto digits = SplitAllDigits(magnitudes);
    const auto text = hn::Or(digits, hn::Set(d, kZeroDigits));
    const auto first_digit = hn::TrailingZeroCount(hn::Or(digits, hn::Set(d, uint64_t{1} << (56 - 8 * scale))));
    const auto zero_bits = hn::And(first_digit, hn::Set(d, 56));
    const auto whole = hn::Shr(text, zero_bits);
    const auto size = hn::Sub(hn::Set(d, 8 - scale), hn::ShiftRight<3>(zero_bits));
    hn::Store(hn::IfThenElse(negative, hn::Or(hn::ShiftLeft<8>(whole), hn::Set(d, '-')), whole), d, &heads[i]);
    hn::Store(hn::Sub(size, hn::VecFromMask(d, negative)), d, &head_sizes[i]);
    const auto fraction = hn::ShiftLeft<8>(hn::ShiftRightSame(hn::ShiftRight<8>(text), 56 - 8 * scale));
    hn::Store(hn::Or(fraction, hn::Set(d, tail_frame)), d, &tails[i]);
  }

  char** const cursors = cells.cursors.data();
  ForEachRow(rows & short_rows, [&](size_t i) {
    char* const start = cursors[i];
    char* const middle = start + head_sizes[i];
    StoreWord(heads[i], start);
    StoreWord(tails[i], middle);
    cursors[i] = middle + tail_size;
  });
  return rows & ~short_rows;
}

}  // namespace
}  // namespace towline::render::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace towline::render {

HWY_EXPORT(WriteShortCells);

uint64_t WriteShortNumbers(const int64_t* numbers, int scale, uint64_t rows, const Cells& cells) {
  return HWY_DYNAMIC_DISPATCH(WriteShortCells)(numbers, scale, rows, cells);
}

}  // namespace towline::render
#endif
