// Writes one number, date or time. Each function returns the end of what it wrote, and may spoil 32 bytes after it.
#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <string_view>

namespace towline::render {

static_assert(std::endian::native == std::endian::little);

inline constexpr uint64_t kZeroDigits = 0x3030303030303030;
inline constexpr uint64_t kEightDigits = 100'000'000;
inline constexpr int64_t kSecondsPerDay = 86400;
inline constexpr auto kPowersOfTen = [] {
  std::array<uint64_t, 20> powers{1};
  for (size_t i = 1; i < powers.size(); ++i) powers[i] = powers[i - 1] * 10;
  return powers;
}();

inline void StoreWord(uint64_t word, char* out) { std::memcpy(out, &word, sizeof word); }

inline char* PutWord(std::string_view word, char* out) { return std::ranges::copy(word, out).out; }

// Each 16-bit lane, which is below 100, becomes its two digits.
constexpr uint64_t SplitPairs(uint64_t pairs) {
  const uint64_t tens = (pairs * 103 >> 10) & 0x000F000F000F000F;
  return (pairs << 8) - tens * (10 * 256 - 1);
}

// The eight digits of a number below 10^8, one in each byte and the first in the lowest, as values from 0 to 9.
constexpr uint64_t SplitDigits(uint64_t number) {
  const uint64_t high = number * 109951163 >> 40;
  const uint64_t fours = (number << 32) - high * ((uint64_t{10000} << 32) - 1);
  const uint64_t hundreds = (fours * 10486 >> 20) & 0x0000007F0000007F;
  return SplitPairs((fours << 16) - hundreds * (100 * 65536 - 1));
}

inline char* PutUpToEightDigits(uint64_t number, char* out) {
  const uint64_t digits = SplitDigits(number);
  const unsigned zero_bits = std::countr_zero(digits | uint64_t{1} << 56) & 56;
  StoreWord((digits | kZeroDigits) >> zero_bits, out);
  return out + 8 - zero_bits / 8;
}

inline char* PutEightDigits(uint64_t number, char* out) {
  StoreWord(SplitDigits(number) | kZeroDigits, out);
  return out + 8;
}

inline char* PutUnsigned(uint64_t number, char* out) {
  if (number < kEightDigits) [[likely]]
    return PutUpToEightDigits(number, out);
  uint64_t high = number / kEightDigits;
  const uint64_t low = number % kEightDigits;
  if (high < kEightDigits) return PutEightDigits(low, PutUpToEightDigits(high, out));
  out = PutUpToEightDigits(high / kEightDigits, out);
  return PutEightDigits(low, PutEightDigits(high % kEightDigits, out));
}

inline uint64_t Magnitude(int64_t number) { return number < 0 ? -static_cast<uint64_t>(number) : number; }

inline char* PutSign(bool negative, char* out) {
  *out = '-';
  return out + (negative ? 1 : 0);
}

inline char* PutSigned(int64_t number, char* out) { return PutUnsigned(Magnitude(number), PutSign(number < 0, out)); }

inline int CountDigits(uint64_t number) {
  const int guess = std::bit_width(number | 1) * 1233 >> 12;
  return guess + ((number | 1) >= kPowersOfTen[guess] ? 1 : 0);
}

// Exactly `width` digits, from 1 to 24, of a number that has no more.
inline char* PutPadded(uint64_t number, int width, char* out) {
  const auto put_first = [&](uint64_t first, int digits) {
    StoreWord((SplitDigits(first) | kZeroDigits) >> (64 - 8 * digits), out);
    return out + digits;
  };
  if (width <= 8) return put_first(number, width);
  const uint64_t high = number / kEightDigits;
  if (width <= 16) return PutEightDigits(number % kEightDigits, put_first(high, width - 8));
  return PutEightDigits(number % kEightDigits,
                        PutEightDigits(high % kEightDigits, put_first(high / kEightDigits, width - 16)));
}

// `number` / 10^`scale`, for a scale from 1 to 19.
inline char* PutScaled(uint64_t number, int scale, char mark, char* out) {
  out = PutUnsigned(number / kPowersOfTen[scale], out);
  *out = mark;
  return PutPadded(number % kPowersOfTen[scale], scale, out + 1);
}

// The shortest digits that read back as this number, laid out as Python's repr does: 1.0, 0.0001, 1e-05, 1e+16.
template <typename Float>
char* PutFloat(Float number, char mark, char* out) {
  if (!std::isfinite(number)) [[unlikely]] {
    return PutWord(std::isnan(number) ? "NaN" : number < 0 ? "-Infinity" : "Infinity", out);
  }
  out = PutSign(std::signbit(number), out);
  // Only the digits come from fmt: its own layout costs more than finding them does.
  const auto [digits, exponent] = fmt::detail::dragonbox::to_decimal(std::abs(number));
  const int count = CountDigits(digits);
  const int magnitude = count + exponent - 1;
  if (magnitude < -4 || magnitude >= 16) {
    out = count == 1 ? PutUpToEightDigits(digits, out) : PutScaled(digits, count - 1, mark, out);
    out = PutWord(magnitude < 0 ? "e-" : "e+", out);
    return PutPadded(std::abs(magnitude), std::abs(magnitude) < 100 ? 2 : 3, out);
  }
  if (exponent >= 0) return PutScaled(digits * kPowersOfTen[exponent + 1], 1, mark, out);
  // Rounding to the shortest digits never reaches the next whole number, so no division is needed to split them.
  const auto whole = static_cast<int64_t>(std::abs(number));
  out = PutUnsigned(whole, out);
  *out = mark;
  return PutPadded(digits - whole * kPowersOfTen[std::min(-exponent, 19)], -exponent, out + 1);
}

inline char* PutHex(std::string_view bytes, char* out) {
  static constexpr auto kPairs = [] {
    constexpr std::string_view kDigits = "0123456789abcdef";
    std::array<std::array<char, 2>, 256> pairs{};
    for (size_t i = 0; i < pairs.size(); ++i) pairs[i] = {kDigits[i / 16], kDigits[i % 16]};
    return pairs;
  }();
  for (const char byte : bytes) {
    std::memcpy(out, kPairs[static_cast<uint8_t>(byte)].data(), 2);
    out += 2;
  }
  return out;
}

struct CivilDate {
  int64_t year;  // Year 0 is 1 BC.
  uint32_t month;
  uint32_t day;
};

inline constexpr int64_t kDaysPer400Years = 146097;
inline constexpr int64_t kDaysFromMarchOfYear0 = 719468;  // To 1970-01-01.

// Neri and Schneider's method, for the days since 1 March of year 0.
constexpr CivilDate CivilFromMarch(uint32_t days) {
  const uint32_t quarter_days = 4 * days + 3;
  const uint32_t century = quarter_days / kDaysPer400Years;
  const uint64_t years = uint64_t{2939745} * (quarter_days % uint32_t{kDaysPer400Years} | 3);
  const uint32_t day_of_year = static_cast<uint32_t>(years) / (2939745 * 4);
  const uint32_t months = 2141 * day_of_year + 197913;
  const uint32_t next_year = day_of_year >= 306 ? 1 : 0;
  return {100 * century + static_cast<uint32_t>(years >> 32) + next_year, (months >> 16) - 12 * next_year,
          (months & 0xFFFF) / 2141 + 1};
}

struct Division {
  int64_t quotient;
  int64_t remainder;
};

inline Division DivideDown(int64_t number, int64_t divisor) {
  const int64_t remainder = number % divisor;
  return {number / divisor - (remainder < 0 ? 1 : 0), remainder + (remainder < 0 ? divisor : 0)};
}

inline CivilDate CivilFromDays(int64_t days) {
  const auto [eras, day_of_era] = DivideDown(days + kDaysFromMarchOfYear0, kDaysPer400Years);
  CivilDate date = CivilFromMarch(day_of_era);
  date.year += 400 * eras;
  return date;
}

inline constexpr int64_t kFirstDayOfYear1 = -719162;

// From 1 March 1900 to 28 February 2100 every fourth year is a leap year, and two small tables spell any day.
inline constexpr int64_t kFirstNearDay = -25508;
inline bool IsNearDay(int64_t days) { return static_cast<uint64_t>(days - kFirstNearDay) < 200 * 365 + 49; }

inline char* PutNearDate(int64_t days, char* out) {
  static constexpr auto kYears = [] {
    std::array<uint32_t, 201> years{};
    for (uint32_t i = 0; i < years.size(); ++i) years[i] = (SplitDigits(1900 + i) | kZeroDigits) >> 32;
    return years;
  }();
  // From 1 March on: "-MM-DD", and in the top byte a 1 for January and February.
  static constexpr auto kDays = [] {
    std::array<uint64_t, 366> texts{};
    for (uint32_t i = 0; i < texts.size(); ++i) {
      const CivilDate date = CivilFromMarch(3 * 365 + i);
      const uint64_t digits = SplitDigits(date.month * 1000 + date.day) >> 16;
      texts[i] = digits | 0x30302D30302D | static_cast<uint64_t>(date.year - 3) << 56;
    }
    return texts;
  }();
  const uint32_t quarter_days = 4 * static_cast<uint32_t>(days - kFirstNearDay) + 3;
  const uint64_t day = kDays[quarter_days % 1461 / 4];
  std::memcpy(out, &kYears[quarter_days / 1461 + (day >> 56)], 4);
  StoreWord(day, out + 4);
  return out + 10;
}

// Without the era, which PutEra adds after any time of day.
inline char* PutDate(int64_t days, char* out) {
  if (IsNearDay(days)) [[likely]]
    return PutNearDate(days, out);
  const CivilDate date = CivilFromDays(days);
  const uint64_t year = date.year > 0 ? date.year : 1 - date.year;
  out = PutPadded(year, std::max(CountDigits(year), 4), out);
  StoreWord(SplitDigits(date.month * 1000 + date.day) >> 16 | 0x30302D30302D, out);
  return out + 6;
}

inline char* PutEra(int64_t days, char* out) { return days < kFirstDayOfYear1 ? PutWord(" BC", out) : out; }

// A point and the digits of a part of a second, without trailing zeros. Nothing for 0.
inline char* PutFraction(uint32_t nanoseconds, char* out) {
  if (nanoseconds == 0) return out;
  const uint64_t digits = SplitDigits(nanoseconds / 10);
  const uint32_t last = nanoseconds % 10;
  out[0] = '.';
  StoreWord(digits | kZeroDigits, out + 1);
  out[9] = static_cast<char>('0' + last);
  return out + (last != 0 ? 10 : 9 - std::countl_zero(digits) / 8);
}

// For up to 24 hours.
inline char* PutClock(uint32_t seconds, uint32_t nanoseconds, char* out) {
  const uint32_t minutes = seconds / 60;
  const uint64_t digits = SplitPairs(minutes / 60 | minutes % 60 << 16 | uint64_t{seconds % 60} << 32);
  StoreWord((digits & 0xFFFF) | (digits & 0xFFFF0000) << 8 | (digits >> 32) << 48 | 0x30303A30303A3030, out);
  return PutFraction(nanoseconds, out + 8);
}

}  // namespace towline::render
