// Dates as .NET reads, writes and shifts them.
#pragma once

#include <chrono>
#include <string>
#include <string_view>

#include "core/status.h"

namespace towline::adf {

using Ticks = std::chrono::duration<int64_t, std::ratio<1, 10'000'000>>;

// A reading of some clock, in the years 1 to 9999.
struct DateTime {
  static DateTime Utc(std::chrono::system_clock::time_point time) { return {std::chrono::floor<Ticks>(time), true}; }

  std::chrono::sys_time<Ticks> time;
  bool utc = false;  // Else it does not say which clock, and prints without "Z".
};

// ISO 8601, month/day/year and dates with English month names. A time with an offset becomes UTC.
Result<DateTime> ParseDateTime(std::string_view text);

// With a standard ("o", "D") or a custom pattern, in the culture en-US.
Result<std::string> FormatDateTime(DateTime value, std::string_view pattern = "o");

// `unit` is Second, Minute, Hour, Day, Week, Month or Year. A day that the month lacks becomes its last.
Result<DateTime> AddToTime(DateTime value, int64_t count, std::string_view unit);

// `zone` is a Windows name or an IANA one. A time that the zone's clocks skip is an error; one that they repeat is
// standard time.
Result<DateTime> FromUtc(DateTime value, std::string_view zone);
Result<DateTime> ToUtc(DateTime value, std::string_view zone);

}  // namespace towline::adf
