// Dates, times and spans of time as they are written. Each function takes the whole of its text.
#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <optional>
#include <string_view>

#include "core/status.h"
#include "types/parse_digits.h"

namespace towline {

inline constexpr int64_t kNanosPerSecond = 1'000'000'000;

struct Moment {
  int64_t days = 0;     // Since 1970.
  int32_t seconds = 0;  // Since that day's midnight, in UTC where there is a zone.
  int32_t nanos = 0;
  bool has_time = false;
  bool has_zone = false;

  // Since 1970, if 64 bits hold that exactly.
  template <int64_t kTicksPerSecond>
  std::optional<int64_t> Ticks() const {
    constexpr int32_t kNanosPerTick = kNanosPerSecond / kTicksPerSecond;
    const __int128 ticks = (__int128{days} * 86400 + seconds) * kTicksPerSecond + nanos / kNanosPerTick;
    if (nanos % kNanosPerTick != 0 || ticks != static_cast<int64_t>(ticks)) return std::nullopt;
    return static_cast<int64_t>(ticks);
  }
};

// A date as in `date_format` (empty: ISO 8601), then perhaps a time, a UTC offset and "BC".
bool ScanMoment(std::string_view text, std::string_view date_format, Moment& moment);

// A time of day without a zone. Where `guessed`, only as HH:MM:SS and a fraction: 12:30 may be a score.
bool ScanTimeOfDay(std::string_view text, bool guessed, Moment& moment);

// Fails with kUsage unless ScanMoment can read a whole date with this format.
Status CheckDateFormatForReading(std::string_view date_format);

struct TimeSpan {
  int64_t months = 0;
  int64_t days = 0;
  __int128 nanos = 0;
};

// ISO 8601, with a sign on the whole or on any part: P1Y2M-3DT4H5M6.5S. Or as PostgreSQL writes an interval.
std::optional<TimeSpan> ScanTimeSpan(std::string_view text);

namespace parse {

// The quick way for ten characters that are YYYY-MM-DD. It leaves February 29 and the year 0 to ScanMoment.
inline bool CommonDate(const char* text, int32_t& days) {
  static constexpr std::array<uint8_t, 13> kLastDay = {0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
  static constexpr std::array<int16_t, 13> kSinceMarch = {0, 306, 337, 0, 31, 61, 92, 122, 153, 184, 214, 245, 275};
  constexpr uint64_t kPattern = 0x2D30302D30303030;  // 0000-00-
  constexpr uint64_t kDashes = 0xFF0000FF00000000;
  constexpr int32_t kDaysFromMarchOfYear0 = 719468;

  const uint64_t head = LoadWord(text) ^ kPattern;
  const uint64_t digits = (head & 0xFFFFFFFF) | ((head >> 8) & 0xFFFF00000000) |
                          ((LoadWord(text + 2) ^ kZeroCharacters) & 0xFFFF000000000000);
  const uint64_t pairs = DigitPairs(digits);
  const uint32_t month = (pairs >> 32) & 0xFF;
  const uint32_t day = (pairs >> 48) & 0xFF;
  uint32_t year = (pairs & 0xFF) * 100 + ((pairs >> 16) & 0xFF);
  if ((NonDigits(digits) | (head & kDashes)) != 0 || month > 12 || day - 1 >= kLastDay[month] || year == 0)
    return false;
  year -= static_cast<uint32_t>(month < 3);
  const uint32_t centuries = year / 100;
  days = static_cast<int32_t>(year * 1461 / 4 - centuries + centuries / 4 + kSinceMarch[month] + day - 1) -
         kDaysFromMarchOfYear0;
  return true;
}

}  // namespace parse
}  // namespace towline
