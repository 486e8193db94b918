// PostgreSQL's binary numeric: a count of digits, the weight of the first, a sign and a display scale, then the digits
// in base 10,000, each in 16 bits.
#pragma once

#include <array>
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

// The value times 10^scale. None for NaN and infinity, and where it does not fit the precision and scale.
inline std::optional<Int128> DecodeNumeric(std::string_view bytes, int precision, int scale) {
  if (bytes.size() < kNumericHeaderBytes) return std::nullopt;
  const auto word = [&](int index) { return LoadBig<uint16_t>(&bytes[2 * index]); };
  const int count = word(0);
  if (std::ssize(bytes) != kNumericHeaderBytes + 2 * count || (word(2) | kNumericNegative) != kNumericNegative) {
    return std::nullopt;
  }
  UInt128 value = 0;
  for (int i = 0; i < count; ++i) {
    const unsigned digit = word(4 + i);
    const int exponent = scale + 4 * (static_cast<int16_t>(word(1)) - i);
    if (digit == 0) continue;
    if (exponent <= -4 || exponent >= precision) return std::nullopt;
    if (exponent >= 0) {
      if (digit >= kTenToThe[precision - exponent]) return std::nullopt;
      value += digit * kTenToThe[exponent];
    } else {
      const auto divisor = static_cast<unsigned>(kTenToThe[-exponent]);
      if (digit % divisor != 0) return std::nullopt;
      value += digit / divisor;
    }
  }
  if (value >= kTenToThe[precision]) return std::nullopt;
  return static_cast<Int128>(word(2) == 0 ? value : -value);
}

// Multiplies by 10^exponent, for exponents from kLeast to kMost, where the result is a whole number. An exact division
// by 2^k 5^k is a shift, and a product with the inverse of 5^k modulo 2^64.
struct ExactScaling {
  static constexpr int kLeast = -15;
  static constexpr int kMost = 2;  // More could overflow with 16 digits.
  uint64_t factor = 1;
  int shift = 0;
};

inline constexpr auto kExactScalings = [] {
  constexpr uint64_t kInverseOfFive = 0xCCCC'CCCC'CCCC'CCCD;
  std::array<ExactScaling, ExactScaling::kMost - ExactScaling::kLeast + 1> scalings{};
  for (int exponent = ExactScaling::kLeast; exponent <= ExactScaling::kMost; ++exponent) {
    ExactScaling& scaling = scalings[exponent - ExactScaling::kLeast];
    for (int i = 0; i < exponent; ++i) scaling.factor *= 10;
    for (; scaling.shift < -exponent; ++scaling.shift) scaling.factor *= kInverseOfFive;
  }
  return scalings;
}();

// As DecodeNumeric, for a precision up to 18, with no branch on the count of digits in the common case. It reads 16
// bytes whatever their size.
inline std::optional<int64_t> DecodeSmallNumeric(std::string_view bytes, int precision, int scale) {
  const auto header = LoadBig<uint64_t>(bytes.data());  // NOLINT(bugprone-suspicious-stringview-data-usage)
  const uint64_t count = header >> 48;
  const auto place = static_cast<unsigned>(scale + 4 * static_cast<int16_t>(header >> 32) - 12 - ExactScaling::kLeast);
  // One comparison rules out both a special sign and too large a display scale.
  const bool plain = (header & 0xBFFF'FFFF) <= static_cast<uint64_t>(scale);
  if (plain && count <= 4 && place < kExactScalings.size() && bytes.size() == kNumericHeaderBytes + 2 * count)
      [[likely]] {
    constexpr uint64_t kEveryOther = 0x0000'FFFF'0000'FFFF;
    const uint64_t digits =
        LoadBig<uint64_t>(bytes.data() + kNumericHeaderBytes) & ~(~uint64_t{0} >> 8 * count >> 8 * count);
    const uint64_t pairs = (digits >> 16 & kEveryOther) * 10'000 + (digits & kEveryOther);
    const uint64_t whole = (pairs >> 32) * 100'000'000 + (pairs & 0xFFFF'FFFF);
    const uint64_t value = (whole >> kExactScalings[place].shift) * kExactScalings[place].factor;
    const uint64_t sign = -(header >> 30 & 1);
    if (value < static_cast<uint64_t>(kTenToThe[precision])) [[likely]]
      return static_cast<int64_t>((value ^ sign) - sign);
  }
  return DecodeNumeric(bytes, precision, scale);
}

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

}  // namespace towline::postgres
