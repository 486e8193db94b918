#include "types/parse_vector.h"

#include <algorithm>

#include "types/parse_digits.h"

#ifndef HWY_DISABLED_TARGETS
#define HWY_DISABLED_TARGETS \
  (HWY_SSSE3 | HWY_SSE4 | HWY_AVX3_DL | HWY_AVX3_ZEN4 | HWY_AVX3_SPR | HWY_AVX10_2 | HWY_ALL_SVE | HWY_NEON_BF16)
#endif
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "types/parse_vector.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace towline::parse::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

using Words = hn::CappedTag<uint64_t, 8>;
using WordVector = hn::Vec<Words>;

// Plain loads, because gather instructions are slower on most processors.
template <typename Word>
HWY_INLINE void CopyWords(const CellGroup& rows, int offset, Word* HWY_RESTRICT words) {
  const char* text = rows.text + offset;
  const uint32_t* begins = rows.begins;
  HWY_UNROLL(16)
  for (int row = 0; row < kGroupRows; ++row) {
    Word word = 0;
    std::memcpy(&word, text + begins[row], sizeof word);
    asm("" : "+r"(word));  // Keeps the compiler from making a gather of it.
    words[row] = word;
  }
}

// Each 16-bit lane becomes the number that its two digit values spell.
template <typename Tag>
HWY_INLINE auto PairsOf(Tag /*tag*/, hn::Vec<Tag> digits) {
  const hn::Repartition<int16_t, Tag> shorts;
  const auto weights = hn::BitCast(hn::Repartition<int8_t, Tag>(), hn::Set(shorts, 0x010A));
  return hn::SatWidenMulPairwiseAdd(shorts, hn::BitCast(hn::Repartition<uint8_t, Tag>(), digits), weights);
}

// Each 32-bit lane becomes the number that its four digit values spell.
template <typename Tag>
HWY_INLINE hn::Vec<Tag> QuadsOf(Tag tag, hn::Vec<Tag> digits) {
  const hn::Repartition<int32_t, Tag> ints;
  const auto weights = hn::BitCast(hn::Repartition<int16_t, Tag>(), hn::Set(ints, 0x00010064));
  return hn::BitCast(tag, hn::WidenMulPairwiseAdd(ints, PairsOf(tag, digits), weights));
}

// Not 0 in a lane that has a byte above the same byte of `limits`.
template <typename Tag>
HWY_INLINE hn::Vec<Tag> Excess(Tag tag, hn::Vec<Tag> bytes, hn::TFromD<Tag> limits) {
  const hn::Repartition<uint8_t, Tag> narrow;
  return hn::BitCast(tag, hn::SaturatedSub(hn::BitCast(narrow, bytes), hn::BitCast(narrow, hn::Set(tag, limits))));
}

uint64_t ShortNumbers(const CellGroup& rows, const NumberForm& form, int64_t* values) {
  if (form.scale < 0 || form.scale > 6) return 0;
  const Words tag;
  const hn::RebindToSigned<Words> signed_tag;
  const hn::Repartition<uint32_t, Words> halves;
  const auto set = [&](uint64_t value) HWY_ATTR { return hn::Set(tag, value); };
  const auto as_signed = [&](WordVector words) HWY_ATTR { return hn::BitCast(signed_tag, words); };
  const auto greater = [&](WordVector a, WordVector b)
                           HWY_ATTR { return hn::RebindMask(tag, hn::Gt(as_signed(a), as_signed(b))); };

  // Once the characters stand at the end of the word, the mark has the same place in every row.
  const int mark_bit = 56 - 8 * form.scale;
  const uint64_t mark_byte = form.scale == 0 ? 0 : uint64_t{0xFF} << mark_bit;
  const auto mark = set(mark_byte & (static_cast<uint64_t>(form.mark ^ '0') << mark_bit));
  const auto before_mark = set(form.scale == 0 ? 0 : (uint64_t{1} << mark_bit) - 1);
  const auto least_size = set(form.scale == 0 ? 1 : form.scale + 2);
  const auto minus = set(form.is_signed ? '-' ^ '0' : 0x100);
  const auto largest = set(form.largest);

  HWY_ALIGN uint64_t words[kGroupRows];
  CopyWords(rows, 0, words);
  uint64_t taken = 0;
  for (size_t row = 0; row < kGroupRows; row += hn::Lanes(tag)) {
    auto size = hn::PromoteTo(tag, hn::LoadU(hn::Rebind<uint32_t, Words>(), rows.sizes + row));
    auto word = hn::Xor(hn::Load(tag, words + row), set(kZeroCharacters));
    auto declined = greater(size, set(8));
    const auto negative = hn::Eq(hn::And(word, set(0xFF)), minus);
    word = hn::IfThenElse(negative, hn::ShiftRight<8>(word), word);
    size = hn::MaskedSubOr(size, negative, size, set(1));
    const auto leading_zero = hn::And(hn::Eq(hn::And(word, set(0xFF)), set(0)), greater(size, least_size));
    declined = hn::Or(hn::Or(declined, leading_zero), greater(least_size, size));

    const auto shift = hn::And(hn::ShiftLeft<3>(hn::Sub(set(0), size)), set(63));
    auto digits = hn::Xor(hn::Shl(word, shift), mark);
    const auto excess = Excess(tag, digits, 0x0909090909090909 & ~mark_byte);
    digits = hn::Or(hn::AndNot(before_mark, digits), hn::ShiftLeft<8>(hn::And(digits, before_mark)));
    const auto quads = QuadsOf(tag, digits);
    auto value = hn::Add(hn::MulEven(hn::BitCast(halves, quads), hn::Set(halves, 10000)), hn::ShiftRight<32>(quads));
    declined = hn::Or(hn::Or(declined, hn::Ne(excess, set(0))), greater(value, largest));
    declined = hn::Or(declined, hn::And(negative, hn::Eq(value, set(0))));

    value = hn::IfThenZeroElse(declined, hn::MaskedSubOr(value, negative, set(0), value));
    hn::StoreU(as_signed(value), signed_tag, values + row);
    taken |= hn::BitsFromMask(tag, hn::Not(declined)) << row;
  }
  return taken;
}

uint64_t CommonDates(const CellGroup& rows, int32_t* days) {
  const hn::CappedTag<uint32_t, 16> tag;
  const auto set = [&](uint32_t value) HWY_ATTR { return hn::Set(tag, value); };
  HWY_ALIGN uint64_t heads[kGroupRows];
  HWY_ALIGN uint16_t tails[kGroupRows];
  CopyWords(rows, 0, heads);
  CopyWords(rows, 8, tails);
  uint64_t taken = 0;
  for (size_t row = 0; row < kGroupRows; row += hn::Lanes(tag)) {
    const auto* halves = reinterpret_cast<const uint32_t*>(heads + row);
    const auto lower = hn::Load(tag, halves);
    const auto upper = hn::Load(tag, halves + hn::Lanes(tag));
    const auto year_digits = hn::Xor(hn::ConcatEven(tag, upper, lower), set(0x30303030));
    const auto middle = hn::Xor(hn::ConcatOdd(tag, upper, lower), set(0x2D30302D));  // -00-
    const auto tail =
        hn::Xor(hn::PromoteTo(tag, hn::LoadU(hn::Rebind<uint16_t, decltype(tag)>(), tails + row)), set(0x3030));
    const auto excess =
        hn::Or3(Excess(tag, year_digits, 0x09090909), Excess(tag, middle, 0x00090900), Excess(tag, tail, 0x0909));
    auto year = QuadsOf(tag, year_digits);
    const auto pairs = hn::BitCast(tag, PairsOf(tag, hn::Or(hn::ShiftRight<8>(middle), hn::ShiftLeft<16>(tail))));
    const auto month = hn::And(pairs, set(0xFFFF));
    const auto day = hn::Sub(hn::ShiftRight<16>(pairs), set(1));

    // Two bits for each month say by how much it is longer than 28 days.
    const auto month_bits = hn::Shr(set(0x3BBEECC), hn::And(hn::Add(month, month), set(31)));
    auto good = hn::And(hn::Eq(excess, set(0)), hn::Eq(hn::LoadU(tag, rows.sizes + row), set(10)));
    good = hn::And(good, hn::And(hn::Ne(year, set(0)), hn::Lt(hn::Sub(month, set(1)), set(12))));
    good = hn::And(good, hn::Lt(day, hn::Add(hn::And(month_bits, set(3)), set(28))));

    // Years start in March, which puts leap days last. Then months are 30.6 days long, and 5243 / 2^19 is 1 / 100.
    const auto early = hn::Lt(month, set(3));
    year = hn::MaskedSubOr(year, early, year, set(1));
    const auto months = hn::MaskedAddOr(month, early, month, set(12));
    const auto centuries = hn::ShiftRight<19>(hn::Mul(year, set(5243)));
    auto total = hn::Add(hn::ShiftRight<2>(hn::Mul(year, set(1461))), hn::Sub(hn::ShiftRight<2>(centuries), centuries));
    total = hn::Add(total, hn::Add(hn::ShiftRight<5>(hn::Sub(hn::Mul(months, set(979)), set(2919))), day));
    hn::StoreU(hn::IfThenElseZero(good, hn::Sub(total, set(719468))), tag, reinterpret_cast<uint32_t*>(days) + row);
    taken |= hn::BitsFromMask(tag, good) << row;
  }
  return taken;
}

}  // namespace towline::parse::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace towline::parse {

HWY_EXPORT(ShortNumbers);
HWY_EXPORT(CommonDates);

uint64_t ParseShortNumbers(const CellGroup& rows, const NumberForm& form, int64_t* values) {
  return HWY_DYNAMIC_DISPATCH(ShortNumbers)(rows, form, values);
}

uint64_t ParseCommonDates(const CellGroup& rows, int32_t* days) {
  return HWY_DYNAMIC_DISPATCH(CommonDates)(rows, days);
}

}  // namespace towline::parse
#endif
