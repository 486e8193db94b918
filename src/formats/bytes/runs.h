// Runs of a file's bytes, compressed apart from each other so that any core can take one.
#pragma once

#include <arrow/buffer.h>

#include <memory>

#include "formats/bytes/compression.h"

namespace towline {

struct PackedRun {
  std::shared_ptr<arrow::Buffer> bytes;
  int64_t plain_bytes = 0;
  uint32_t checksum = 0;  // Of the plain bytes, as deflate's wrapper wants it.
};

// Deflate gives blocks that end on a byte and are not the last. The other codecs give a whole frame or stream, and
// their readers take any number of those.
Result<PackedRun> PackRun(const Compression& compression, const arrow::Buffer& plain);

// What ends deflate's data: an empty last block.
inline constexpr std::string_view kLastDeflateBlock{"\3\0", 2};

// The checksum of no bytes, and of some bytes followed by a run.
uint32_t FirstChecksum(const Compression& compression);
uint32_t ChecksumWith(const Compression& compression, uint32_t before, const PackedRun& run);

}  // namespace towline
