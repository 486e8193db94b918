// Snappy, a part at a time. The library only decompresses whole inputs, and a page may be 100 MB.
#pragma once

#include <cstdint>

#include "formats/parquet/bits.h"

namespace towline::parquet_format {

// Compressors refer back no further than this, as a rule. The format allows more.
inline constexpr int64_t kSnappyHistoryBytes = 64 << 10;

// No element is longer than this, but for a literal's bytes, and no copy makes more.
inline constexpr int64_t kSnappyStepBytes = 64;

// What makes the `size` bytes that follow it a Snappy stream: at most 10 bytes. Returns their end.
uint8_t* PutSnappyLiteralPrefix(int64_t size, uint8_t* out);

class SnappyDecoder {
 public:
  // `size` is what the stream must say of its output.
  explicit SnappyDecoder(int64_t size = 0) : size_(size) {}

  // Takes elements off `in` and writes their output from `out`, until one of the two has too little left for the next.
  // Earlier output lies between `history` and `out`. Returns the new `out`, or null where the input is malformed or
  // refers to what lies before `history`. It may write anywhere before `out_end`.
  uint8_t* Decode(Bytes& in, const uint8_t* history, uint8_t* out, uint8_t* out_end);

 private:
  bool TakePreamble(Bytes& in) const;

  int64_t size_;
  bool started_ = false;
  int64_t literal_left_ = 0;
};

}  // namespace towline::parquet_format
