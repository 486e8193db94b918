// INT96 timestamps: nanoseconds within a Julian day. No 64-bit unit holds all of them.
#pragma once

#include <arrow/type.h>
#include <parquet/types.h>

#include <cstdint>
#include <cstring>
#include <optional>

namespace towline::parquet_format {

inline int64_t NanosOfDay(const parquet::Int96& value) {
  int64_t nanos = 0;
  std::memcpy(&nanos, &value, sizeof(nanos));
  return nanos;
}

inline bool HasNanoDigits(const parquet::Int96& value) { return NanosOfDay(value) % 1000 != 0; }

// The time since 1970 in `unit`, which is MICRO or NANO. Empty where that would change it.
inline std::optional<int64_t> Int96ToUnit(const parquet::Int96& value, arrow::TimeUnit::type unit) {
  const auto julian_day = static_cast<int32_t>(value.value[2]);
  const __int128 nanos = (__int128{julian_day} * parquet::kNanosecondsPerDay) + NanosOfDay(value);
  if (unit == arrow::TimeUnit::NANO) {
    const __int128 since_1970 = nanos - (__int128{parquet::kJulianToUnixEpochDays} * parquet::kNanosecondsPerDay);
    if (since_1970 != static_cast<int64_t>(since_1970)) return std::nullopt;
    return static_cast<int64_t>(since_1970);
  }
  const __int128 micros = (__int128{julian_day} * parquet::kMicrosecondsPerDay) + (NanosOfDay(value) / 1000);
  if (HasNanoDigits(value) || micros != static_cast<int64_t>(micros)) return std::nullopt;
  // Spark's own sum wraps around for its last 6,000 years, and wrapping back undoes that.
  return static_cast<int64_t>(micros - (__int128{parquet::kJulianToUnixEpochDays} * parquet::kMicrosecondsPerDay));
}

}  // namespace towline::parquet_format
