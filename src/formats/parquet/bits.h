// Small pieces of the per-value loops. Parquet is little-endian, and so is every machine that towline runs on.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <span>

namespace towline::parquet_format {

static_assert(std::endian::native == std::endian::little);

using Bytes = std::span<const uint8_t>;

template <typename T>
T LoadAs(const void* from) {
  T value;
  std::memcpy(&value, from, sizeof(T));
  return value;
}

template <typename T>
void StoreAs(void* to, T value) {
  std::memcpy(to, &value, sizeof(T));
}

// Writes ULEB128, in up to 10 bytes, and returns its end.
inline uint8_t* PutVarint(uint64_t value, uint8_t* out) {
  for (; value >= 0x80; value >>= 7) *out++ = static_cast<uint8_t>(value | 0x80);
  *out++ = static_cast<uint8_t>(value);
  return out;
}

// Calls `visit` with the position of each bit that is set, in order.
template <typename Visit>
void ForEachSetBit(std::span<const uint64_t> words, Visit visit) {
  for (size_t i = 0; i < words.size(); ++i) {
    for (uint64_t word = words[i]; word != 0; word &= word - 1) visit((i * 64) + std::countr_zero(word));
  }
}

// Copying this many bytes at once is faster than copying exactly a shorter value.
inline constexpr int64_t kShortCopyBytes = 48;

// May write up to kShortCopyBytes at `to`, whatever `size` is. Reads nothing at or after `readable_end`.
inline void CopyValue(uint8_t* to, const uint8_t* from, int64_t size, const uint8_t* readable_end) {
  if (size <= kShortCopyBytes && readable_end - from >= kShortCopyBytes) [[likely]] {
    std::memcpy(to, from, kShortCopyBytes);
  } else if (size > 0) {
    std::memcpy(to, from, size);
  }
}

}  // namespace towline::parquet_format
