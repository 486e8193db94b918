// PostgreSQL's binary numeric: a count of digits, the weight of the first, a sign and a display scale, then the digits
// in base 10,000, each in 16 bits.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <optional>

#include "connectors/postgres/bytes.h"

namespace towline::postgres {

using Int128 = __int128;
using UInt128 = unsigned __int128;

inline constexpr int kNumericHeaderBytes = 8;
inline constexpr int kMostNumericBytes = kNumericHeaderBytes + 2 * 11;  // For 38 decimal digits.
inline constexpr uint16_t kNumericNegative = 0x4000;

inline constexpr auto kTenToThe = [] {
  std::array<UInt128, 39> powers{1};
  for (size_t i = 1; i < powers.size(); ++i) powers[i] = powers[i - 1] * 10;
  return powers;
}();

// Gives a column's values times 10^scale.
class NumericReader {
 public:
  NumericReader(int precision, int scale)
      : precision_(precision), scale_(scale), short_bound_(static_cast<uint64_t>(kTenToThe[std::min(precision, 18)])) {}

  // None for NaN and infinity, and where the value does not fit the precision and scale.
  std::optional<Int128> Read(std::string_view bytes) const {
    if (bytes.size() < kNumericHeaderBytes) return std::nullopt;
    const auto word = [&](int index) { return LoadBig<uint16_t>(&bytes[2 * index]); };
    const int count = word(0);
    if (std::ssize(bytes) != kNumericHeaderBytes + 2 * count || (word(2) | kNumericNegative) != kNumericNegative) {
      return std::nullopt;
    }
    UInt128 value = 0;
    for (int i = 0; i < count; ++i) {
      const unsigned digit = word(4 + i);
      const int exponent = scale_ + 4 * (static_cast<int16_t>(word(1)) - i);
      if (digit == 0) continue;
      if (exponent <= -4 || exponent >= precision_) return std::nullopt;
      if (exponent >= 0) {
        if (digit >= kTenToThe[precision_ - exponent]) return std::nullopt;
        value += digit * kTenToThe[exponent];
      } else {
        const auto divisor = static_cast<unsigned>(kTenToThe[-exponent]);
        if (digit % divisor != 0) return std::nullopt;
        value += digit / divisor;
      }
    }
    if (value >= kTenToThe[precision_]) return std::nullopt;
    return static_cast<Int128>(word(2) == 0 ? value : -value);
  }

  // Most values of up to four digits, with no branch on their count. It reads 16 bytes whatever the size.
  bool ReadShort(std::string_view bytes, int64_t& result) const {
    const auto header = LoadBig<uint64_t>(bytes.begin());
    const uint64_t count = header >> 48;
    const auto place = static_cast<unsigned>(scale_ + 4 * static_cast<int16_t>(header >> 32) + (-12 - kLeastExponent));
    if (bytes.size() != kNumericHeaderBytes + 2 * count || count > 4 || place >= kScalings.size()) return false;
    // One comparison rules out both a special sign and too large a display scale.
    if (static_cast<uint32_t>(header & 0xBFFF'FFFF) > static_cast<uint32_t>(scale_)) return false;
    constexpr uint64_t kEveryOther = 0x0000'FFFF'0000'FFFF;
    const uint64_t digits = LoadBig<uint64_t>(bytes.begin() + kNumericHeaderBytes) & kFirstDigits[count];
    const uint64_t pairs = (digits >> 16 & kEveryOther) * 10'000 + (digits & kEveryOther);
    const uint64_t whole = (pairs >> 32) * 100'000'000 + (pairs & 0xFFFF'FFFF);
    const uint64_t value = (whole >> kScalings[place].shift) * kScalings[place].factor;
    const uint64_t sign = -(header >> 30 & 1);
    result = static_cast<int64_t>((value ^ sign) - sign);
    return value < short_bound_;
  }

 private:
  static constexpr std::array<uint64_t, 5> kFirstDigits{0, ~0ULL << 48, ~0ULL << 32, ~0ULL << 16, ~0ULL};

  // Each multiplies by a power of ten, where the result is a whole number. An exact division by 2^k 5^k is a shift, and
  // a product with the inverse of 5^k modulo 2^64.
  struct Scaling {
    uint64_t factor;
    int shift;
  };
  static constexpr int kLeastExponent = -15;
  static constexpr int kMostExponent = 2;  // More could overflow with 16 decimal digits.
  static constexpr auto kScalings = [] {
    constexpr uint64_t kInverseOfFive = 0xCCCC'CCCC'CCCC'CCCD;
    std::array<Scaling, kMostExponent - kLeastExponent + 1> scalings{};
    for (int exponent = kLeastExponent; exponent <= kMostExponent; ++exponent) {
      Scaling& scaling = scalings[exponent - kLeastExponent] = {1, 0};
      for (int i = 0; i < exponent; ++i) scaling.factor *= 10;
      for (; scaling.shift < -exponent; ++scaling.shift) scaling.factor *= kInverseOfFive;
    }
    return scalings;
  }();

  int precision_;
  int scale_;
  uint64_t short_bound_;
};

// Writes `magnitude` / 10^scale, with no zero digit at either end: the server pays for each. Returns the end.
template <typename Unsigned>
char* EncodeNumeric(Unsigned magnitude, bool negative, int scale, char* out) {
  std::array<uint16_t, 11> digits;  // The least significant first.
  const auto split_last = [&]<unsigned kDivisor>() {
    digits[0] = static_cast<uint16_t>(magnitude % kDivisor) * (10'000 / kDivisor);
    magnitude /= kDivisor;
  };
  switch (scale % 4) {
    case 1:
      split_last.template operator()<10>();
      break;
    case 2:
      split_last.template operator()<100>();
      break;
    case 3:
      split_last.template operator()<1'000>();
      break;
    default:
      split_last.template operator()<10'000>();
  }
  int count = 1;
  for (; magnitude != 0; magnitude /= 10'000) digits[count++] = static_cast<uint16_t>(magnitude % 10'000);
  int last = 0;
  while (last < count && digits[last] == 0) ++last;
  out = StoreBig<uint16_t>(out, count - last);
  out = StoreBig<int16_t>(out, count - 1 - (scale + 3) / 4);
  out = StoreBig<uint16_t>(out, negative ? kNumericNegative : 0);
  out = StoreBig<uint16_t>(out, scale);
  while (count > last) out = StoreBig(out, digits[--count]);
  return out;
}

// As EncodeNumeric, for a magnitude below kShortNumericBound, with no branch on its size. It writes 16 bytes.
inline constexpr uint64_t kShortNumericBound = 10'000'000'000'000;
inline char* EncodeShortNumeric(uint64_t magnitude, bool negative, int scale, char* out) {
  const uint64_t whole = magnitude * static_cast<uint64_t>(kTenToThe[-scale & 3]);
  const uint64_t high = whole / 100'000'000;
  const uint64_t low = whole % 100'000'000;
  const uint64_t digits = high / 10'000 << 48 | high % 10'000 << 32 | low / 10'000 << 16 | low % 10'000;
  const int leading_zeros = std::countl_zero(digits | 1) / 16;
  const uint64_t count = digits == 0 ? 0 : 4 - leading_zeros - std::countr_zero(digits) / 16;
  const uint64_t weight = static_cast<uint16_t>(3 - leading_zeros - (scale + 3) / 4);
  const uint64_t sign = negative ? kNumericNegative : 0;
  out = StoreBig<uint64_t>(out, count << 48 | weight << 32 | sign << 16 | scale);
  StoreBig(out, digits << (16 * leading_zeros));
  return out + 2 * count;
}

}  // namespace towline::postgres
