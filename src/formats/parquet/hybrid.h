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

// Each call takes what it has used off the front of `bytes`, which may have moved or grown since the last. It reads
// nothing outside them, and fails where they hold too few values.
class HybridDecoder {
 public:
  // Enough for so many values, however short their runs are.
  static constexpr int64_t MostBytesFor(int64_t count) { return (count * 9) + 128; }

  // `width` is from 0 to 32.
  explicit HybridDecoder(int width = 0) : width_(width) {}

  Status ReadIndices(Bytes& bytes, std::span<uint32_t> out);

  // For a width of 1: writes `count` bits into `bitmap` from bit `offset`. It is zeros there, and has a word to spare.
  Status ReadLevels(Bytes& bytes, int64_t count, uint64_t* bitmap, int64_t offset);

 private:
  // How many of `wanted` values the current run can give, after starting the next if need be. 0 for a failure.
  int64_t Prepare(Bytes& bytes, int64_t wanted);
  bool StartRun(Bytes& bytes);
  int64_t UnpackSome(Bytes bytes, std::span<uint32_t> out) const;
  void Advance(Bytes& bytes, int64_t count);

  int width_;
  int64_t left_ = 0;  // Of the current run.
  bool packed_ = false;
  uint32_t repeated_ = 0;
  int64_t used_of_group_ = 0;  // A group stays in `bytes` until all its values are read.
};

}  // namespace towline::parquet_format
