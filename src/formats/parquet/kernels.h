// Vector loops, compiled for several instruction sets and chosen at run time.
#pragma once

#include <cstdint>
#include <span>

namespace towline::parquet_format {

template <typename T>
struct Bounds {
  T min;
  T max;
  bool has_nan = false;  // Then `min` and `max` mean nothing.
};

// `values` is not empty.
Bounds<int32_t> FindBounds(std::span<const int32_t> values);
Bounds<uint32_t> FindBounds(std::span<const uint32_t> values);
Bounds<int64_t> FindBounds(std::span<const int64_t> values);
Bounds<uint64_t> FindBounds(std::span<const uint64_t> values);
Bounds<float> FindBounds(std::span<const float> values);
Bounds<double> FindBounds(std::span<const double> values);

// How far past its input UnpackGroups may read.
inline constexpr int64_t kUnpackSlackBytes = 16;

// Unpacks groups of 8 values of `width` bits (0 to 32), which take `width` bytes each.
void UnpackGroups(const uint8_t* packed, int width, int64_t groups, uint32_t* out);

}  // namespace towline::parquet_format
