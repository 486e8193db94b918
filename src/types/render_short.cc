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

using Doubles = hn::Rebind<double, Words>;
using RowWords = std::array<uint64_t, Cells::kMostRows>;

HWY_INLINE uint64_t BitsOf(hn::Mask<Words> mask) {
  std::array<uint8_t, 8> bits{};
  hn::StoreMaskBits(Words(), mask, bits.data());
  return bits[0];
}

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
  alignas(64) RowWords heads;
  alignas(64) RowWords head_sizes;
  alignas(64) RowWords tails;
  const int tail_size = scale == 0 ? 1 : scale + 2;
  const uint64_t tail_frame = (scale == 0 ? 0 : static_cast<uint8_t>(cells.decimal)) |
                              uint64_t{static_cast<uint8_t>(cells.terminator)} << 8 * (tail_size - 1);
  uint64_t short_rows = 0;
  for (size_t i = 0; i < Cells::kMostRows; i += hn::Lanes(d)) {
    const auto values = hn::LoadU(signed_d, numbers + i);
    const auto negative = hn::RebindMask(d, hn::IsNegative(values));
    const auto magnitudes = hn::BitCast(d, hn::Abs(values));
    const auto limits = hn::IfThenElse(negative, hn::Set(d, kEightDigits / 10), hn::Set(d, kEightDigits));
    short_rows |= BitsOf(hn::Lt(magnitudes, limits)) << i;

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

// The shortest digits of doubles, filled up with zeros to 17: eight in `high` and nine in `low`. The result says in
// which lanes they were found. `whole` of the digits stand before the point.
//
// As in the Schubfach method, a double is scaled by the power of ten that brings the gap to its neighbours between 1
// and 10. Then at most one multiple of ten is nearer to it than to them, and is the shortest; if none is, the nearest
// integer is. At these sizes the power is a double itself, so a fused multiply-add makes every step exact.
HWY_INLINE hn::Mask<Words> FindShortest(hn::Vec<Doubles> number, hn::Vec<Doubles>& high, hn::Vec<Doubles>& low,
                                        hn::Vec<Words>& whole) {
  static constexpr auto kPowers = [] {
    std::array<double, 23> powers{1};
    for (size_t i = 1; i < powers.size(); ++i) powers[i] = powers[i - 1] * 10;
    return powers;
  }();
  const Doubles d;
  const Words words;
  const hn::Repartition<uint32_t, Words> d32;
  const auto all = [](double value) HWY_ATTR { return hn::Set(Doubles(), value); };
  auto found = hn::And(hn::Ge(number, all(1e-4)), hn::Lt(number, all(1e7)));
  number = hn::IfThenElse(found, number, all(1));

  const auto binade = hn::And(hn::BitCast(words, number), hn::Set(words, uint64_t{0x7FF} << 52));
  const auto fraction_bits = hn::BitCast(d32, hn::Sub(hn::Set(words, 1075), hn::ShiftRight<52>(binade)));
  const auto tens = hn::Add(hn::ShiftRight<12>(hn::MulEven(fraction_bits, hn::Set(d32, 1233))), hn::Set(words, 1));
  const auto power = hn::GatherIndex(d, kPowers.data(), hn::BitCast(hn::RebindToSigned<Words>(), tens));
  const auto half_gap = hn::Mul(hn::Mul(hn::BitCast(d, binade), all(0x1p-53)), power);

  // The scaled number is high * 10^9 + decade * 10 + offset, where the offset is small.
  // A product that the compiler could fuse into a later sum would not be rounded.
  const auto rounded = hn::MulAdd(number, power, all(0));
  const auto error = hn::MulSub(number, power, rounded);
  high = hn::Floor(hn::Mul(rounded, all(1e-9)));
  low = hn::NegMulAdd(high, all(1e9), rounded);
  const auto decade = hn::Floor(hn::Mul(low, all(0.1)));
  const auto offset = hn::Add(hn::NegMulAdd(decade, all(10), low), error);
  const auto multiple = hn::Mul(hn::Round(hn::Mul(offset, all(0.1))), all(10));
  const auto distance = hn::Abs(hn::Sub(offset, multiple));
  low = hn::MulAdd(decade, all(10), hn::IfThenElse(hn::Lt(distance, half_gap), multiple, hn::Round(offset)));

  // Left out: a multiple just halfway to a neighbour, and a power of two, whose lower neighbour is nearer.
  const auto lopsided = hn::And(hn::Eq(number, hn::BitCast(d, binade)), hn::Ne(distance, all(0)));
  found = hn::AndNot(hn::Or(hn::Eq(distance, half_gap), lopsided), found);

  const auto sixteen_digits = hn::Lt(rounded, all(1e16));
  const auto fill = hn::IfThenElse(sixteen_digits, all(10), all(1));
  const auto carry = hn::Floor(hn::Mul(hn::MulAdd(low, fill, all(0.5)), all(1e-9)));
  high = hn::MulAdd(high, fill, carry);
  low = hn::NegMulAdd(carry, all(1e9), hn::Mul(low, fill));
  whole = hn::Add(hn::Sub(hn::Set(words, 17), tens), hn::VecFromMask(words, hn::RebindMask(words, sixteen_digits)));
  return hn::RebindMask(words, hn::And(found, hn::And(hn::Ge(high, all(1e7)), hn::Lt(high, all(1e8)))));
}

// For integers below 2^32, which this sum leaves in the lowest bits.
HWY_INLINE hn::Vec<Words> ToWords(hn::Vec<Doubles> integers) {
  return hn::And(hn::BitCast(Words(), hn::Add(integers, hn::Set(Doubles(), 0x1p52))), hn::Set(Words(), UINT32_MAX));
}

// All 17 digits are written where those after the mark belong, and then the first eight characters over them.
uint64_t WriteDoubleCells(const double* numbers, uint64_t rows, const Cells& cells) {
  if constexpr (HWY_NATIVE_FMA == 0) return rows;
  const Doubles doubles;
  const Words d;
  const hn::RebindToSigned<Words> signed_d;
  const auto all = [](uint64_t word) HWY_ATTR { return hn::Set(Words(), word); };
  const auto larger = [&](hn::Vec<Words> a, hn::Vec<Words> b) HWY_ATTR {
    return hn::BitCast(d, hn::Max(hn::BitCast(signed_d, a), hn::BitCast(signed_d, b)));
  };
  const uint64_t mark = static_cast<uint8_t>(cells.decimal);
  alignas(64) RowWords heads;
  alignas(64) RowWords firsts;
  alignas(64) RowWords seconds;
  struct Layout {
    char last_digit;
    uint8_t digits_start;
    uint8_t size;
    uint8_t sign_size;
    uint32_t unused;
  };
  alignas(64) RowWords layouts;
  uint64_t found = 0;
  for (size_t i = 0; i < Cells::kMostRows; i += hn::Lanes(d)) {
    const auto values = hn::LoadU(doubles, numbers + i);
    hn::Vec<Doubles> high;
    hn::Vec<Doubles> low;
    hn::Vec<Words> whole;
    found |= BitsOf(FindShortest(hn::Abs(values), high, low, whole)) << i;

    const auto middle = hn::Floor(hn::MulAdd(low, hn::Set(doubles, 0.1), hn::Set(doubles, 0.05)));
    const auto first = SplitAllDigits(ToWords(high));
    const auto second = SplitAllDigits(ToWords(middle));
    const auto last = ToWords(hn::NegMulAdd(middle, hn::Set(doubles, 10), low));
    const auto within_first = hn::Eq(second, all(0));
    const auto zeros = hn::ShiftRight<3>(hn::LeadingZeroCount(hn::IfThenElse(within_first, first, second)));
    const auto count =
        hn::IfThenElse(hn::Eq(last, all(0)), hn::Sub(hn::IfThenElse(within_first, all(8), all(16)), zeros), all(17));

    // Below 1, zeros come before the digits, and one of them is the whole part.
    const auto mark_at = larger(whole, all(1));
    const auto start = hn::Sub(hn::Add(mark_at, all(1)), whole);
    const auto lead = hn::Or(hn::Shl(first, hn::ShiftLeft<3>(hn::Sub(mark_at, whole))), all(kZeroDigits));
    const auto mark_bits = hn::ShiftLeft<3>(mark_at);
    const auto after_mark = hn::Shl(all(UINT64_MAX), mark_bits);
    const auto head = hn::Or3(hn::AndNot(after_mark, lead), hn::Shl(all(mark), mark_bits),
                              hn::ShiftLeft<8>(hn::And(after_mark, lead)));
    const auto size = hn::Add(start, larger(count, hn::Add(whole, all(1))));
    const auto sign = hn::ShiftRight<63>(hn::BitCast(d, values));
    hn::Store(head, d, &heads[i]);
    hn::Store(hn::Or(first, all(kZeroDigits)), d, &firsts[i]);
    hn::Store(hn::Or(second, all(kZeroDigits)), d, &seconds[i]);
    hn::Store(hn::Or(hn::Or3(last, all('0'), hn::ShiftLeft<8>(start)),
                     hn::Or(hn::ShiftLeft<16>(size), hn::ShiftLeft<24>(sign))),
              d, &layouts[i]);
  }

  char** const cursors = cells.cursors.data();
  const char terminator = cells.terminator;
  ForEachRow(rows & found, [&](size_t i) {
    const auto layout = std::bit_cast<Layout>(layouts[i]);
    char* out = cursors[i];
    *out = '-';
    out += layout.sign_size;
    char* const digits = out + layout.digits_start;
    StoreWord(firsts[i], digits);
    StoreWord(seconds[i], digits + 8);
    digits[16] = layout.last_digit;
    StoreWord(heads[i], out);
    out[layout.size] = terminator;
    cursors[i] = out + layout.size + 1;
  });
  return rows & ~found;
}

}  // namespace
}  // namespace towline::render::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace towline::render {

HWY_EXPORT(WriteShortCells);
HWY_EXPORT(WriteDoubleCells);

uint64_t WriteModestDoubles(const double* numbers, uint64_t rows, const Cells& cells) {
  return HWY_DYNAMIC_DISPATCH(WriteDoubleCells)(numbers, rows, cells);
}

uint64_t WriteShortNumbers(const int64_t* numbers, int scale, uint64_t rows, const Cells& cells) {
  return HWY_DYNAMIC_DISPATCH(WriteShortCells)(numbers, scale, rows, cells);
}

}  // namespace towline::render
#endif
