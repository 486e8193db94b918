#pragma once

#include <parquet/statistics.h>

#include <cstdint>
#include <string>

#include "formats/parquet/bits.h"

namespace towline::parquet_format {

// The least and greatest of byte strings.
class BytesBounds {
 public:
  enum class Kind {
    kBinary,
    kText,     // Shortened bounds stay valid UTF-8.
    kDecimal,  // Big-endian two's complement, all of one length.
  };

  // Longer bounds are shortened, so that the footer stays small.
  static constexpr size_t kMostBytes = 64;

  explicit BytesBounds(Kind kind) : kind_(kind), sign_(kind == Kind::kDecimal ? uint64_t{1} << 63 : 0) {}

  // `head` is the value's first 8 bytes, filled up with zeros. It settles nearly every value.
  void Add(Bytes value, uint64_t head) {
    const uint64_t rank = std::byteswap(head) ^ sign_;
    if (rank <= min_rank_ || rank >= max_rank_) [[unlikely]]
      Compare(value, rank);
  }

  // Also starts afresh.
  parquet::EncodedStatistics Finish();

 private:
  void Compare(Bytes value, uint64_t rank);

  Kind kind_;
  uint64_t sign_;
  bool empty_ = true;
  uint64_t min_rank_ = ~uint64_t{0};
  uint64_t max_rank_ = 0;
  std::string min_;  // Cut one byte after kMostBytes.
  std::string max_;
};

}  // namespace towline::parquet_format
