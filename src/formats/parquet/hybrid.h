// Parquet's hybrid of repeated runs and bit-packed groups of 8, which holds dictionary indices and definition levels.
#pragma once

#include <cstdint>
#include <span>

#include "core/status.h"
#include "formats/parquet/bits.h"

namespace towline::parquet_format {

// The room that the encoders need for `count` values of `width` bits.
constexpr int64_t MostHybridBytes(int64_t count, int width) { return (((count / 8) + 1) * (width + 1)) + 64; }

// `width` is from 1 to 16. Returns the end of what it wrote.
uint8_t* EncodeIndices(std::span<const uint16_t> indices, int width, uint8_t* out);

// A validity bitmap, which is null where all is valid, already is the bit-packed levels of a flat column. Returns the
// end of what it wrote.
uint8_t* EncodeLevels(const uint8_t* bitmap, int64_t count, uint8_t* out);

// Reads nothing outside `bytes`, and fails where they hold too few values.
class HybridDecoder {
 public:
  HybridDecoder() = default;

  // `width` is from 0 to 32.
  HybridDecoder(Bytes bytes, int width) : rest_(bytes), width_(width) {}

  Status ReadIndices(std::span<uint32_t> out);

  // For a width of 1: writes `count` bits into `bitmap` from bit `offset`. It is zeros there, and has a word to spare.
  Status ReadLevels(int64_t count, uint64_t* bitmap, int64_t offset);

 private:
  Status NextRun();
  int64_t UnpackSome(std::span<uint32_t> out);

  Bytes rest_;
  int width_ = 0;

  int64_t left_ = 0;  // Of the current run.
  uint32_t repeated_ = 0;
  const uint8_t* packed_ = nullptr;  // Null in a repeated run.
  int64_t packed_position_ = 0;      // In values.
};

}  // namespace towline::parquet_format
