#include "formats/parquet/kernels.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <type_traits>

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "formats/parquet/kernels.cc"
#ifndef HWY_DISABLED_TARGETS
#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_SSE4 | HWY_AVX3_DL | HWY_AVX3_ZEN4 | HWY_AVX3_SPR | HWY_AVX10_2)
#endif
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace towline::parquet_format::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

template <typename T>
Bounds<T> BoundsOf(std::span<const T> values) {
  const hn::ScalableTag<T> tag;
  const size_t lanes = hn::Lanes(tag);
  const auto first = hn::Set(tag, values[0]);
  auto least = first;
  auto most = first;
  auto nans = hn::MaskFalse(tag);
  for (size_t i = 0; i < values.size(); i += lanes) {
    const size_t left = values.size() - i;
    const auto next = left >= lanes ? hn::LoadU(tag, &values[i]) : hn::LoadNOr(first, tag, &values[i], left);
    least = hn::Min(least, next);
    most = hn::Max(most, next);
    if constexpr (std::is_floating_point_v<T>) nans = hn::Or(nans, hn::IsNaN(next));
  }
  return {hn::ReduceMin(tag, least), hn::ReduceMax(tag, most), !hn::AllFalse(tag, nans)};
}

void Unpack(const uint8_t* packed, int width, int64_t groups, uint32_t* out) {
  const uint64_t mask = (uint64_t{1} << width) - 1;
#if HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_SSE2  // These cannot shuffle bytes.
  if (width <= 16) {
    // A group fits in 16 bytes. Each lane picks the three that hold its value, and shifts it down.
    std::array<uint32_t, 8> picks{};
    std::array<uint32_t, 8> shifts{};
    for (int i = 0; i < 8; ++i) {
      const uint32_t byte = i * width / 8;
      picks[i] = byte | (std::min(byte + 1, 15U) << 8) | (std::min(byte + 2, 15U) << 16);
      shifts[i] = i * width % 8;
    }
    const hn::CappedTag<uint32_t, 8> tag;
    const hn::Repartition<uint8_t, decltype(tag)> bytes;
    const auto keep = hn::Set(tag, static_cast<uint32_t>(mask));
    for (size_t lane = 0; lane < 8; lane += hn::Lanes(tag)) {
      const auto pick = hn::LoadU(tag, &picks[lane]);
      const auto shift = hn::LoadU(tag, &shifts[lane]);
      for (int64_t group = 0; group < groups; ++group) {
        const auto picked = hn::TableLookupBytes(hn::LoadDup128(bytes, packed + (group * width)), pick);
        hn::StoreU(hn::And(hn::Shr(picked, shift), keep), tag, out + (group * 8) + lane);
      }
    }
    return;
  }
#endif
  for (int64_t i = 0; i < groups * 8; ++i) {
    uint64_t word = 0;
    std::memcpy(&word, packed + (i * width / 8), sizeof(word));
    out[i] = static_cast<uint32_t>((word >> (i * width % 8)) & mask);
  }
}

}  // namespace towline::parquet_format::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace towline::parquet_format {
namespace {

template <typename T>
Bounds<T> DispatchBounds(std::span<const T> values) {
  HWY_EXPORT_T(Table, BoundsOf<T>);
  return HWY_DYNAMIC_DISPATCH_T(Table)(values);
}

}  // namespace

Bounds<int32_t> FindBounds(std::span<const int32_t> values) { return DispatchBounds(values); }
Bounds<uint32_t> FindBounds(std::span<const uint32_t> values) { return DispatchBounds(values); }
Bounds<int64_t> FindBounds(std::span<const int64_t> values) { return DispatchBounds(values); }
Bounds<uint64_t> FindBounds(std::span<const uint64_t> values) { return DispatchBounds(values); }
Bounds<float> FindBounds(std::span<const float> values) { return DispatchBounds(values); }
Bounds<double> FindBounds(std::span<const double> values) { return DispatchBounds(values); }

HWY_EXPORT(Unpack);

void UnpackGroups(const uint8_t* packed, int width, int64_t groups, uint32_t* out) {
  HWY_DYNAMIC_DISPATCH(Unpack)(packed, width, groups, out);
}

}  // namespace towline::parquet_format
#endif
