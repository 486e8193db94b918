// Numbers as PostgreSQL sends them.
#pragma once

#include <arrow/util/endian.h>

#include <cstdint>
#include <cstring>
#include <string_view>

namespace towline::postgres {

// What starts a binary COPY: a signature, no flags and no extension. Then each row is a 16-bit count of fields, and
// each field a 32-bit length (-1 for NULL) and its bytes.
inline constexpr std::string_view kBinaryHeader("PGCOPY\n\xFF\r\n\0\0\0\0\0\0\0\0\0", 19);
inline constexpr std::string_view kBinaryTrailer = "\xFF\xFF";

// PostgreSQL counts from 2000, Arrow from 1970.
inline constexpr int32_t kEpochDays = 10'957;
inline constexpr int64_t kDayMicros = 86'400'000'000;
inline constexpr int64_t kEpochMicros = kEpochDays * kDayMicros;

template <typename T>
T LoadBig(const char* at) {
  T value;
  std::memcpy(&value, at, sizeof value);
  return arrow::bit_util::FromBigEndian(value);
}

// Returns the end of what it stored.
template <typename T>
char* StoreBig(char* at, T value) {
  value = arrow::bit_util::ToBigEndian(value);
  std::memcpy(at, &value, sizeof value);
  return at + sizeof value;
}

}  // namespace towline::postgres
