#pragma once

#include <arrow/buffer.h>

#include <memory>
#include <vector>

#include "formats/compression.h"

namespace towline::csv {

// Compresses runs of bytes apart from each other. Joined, they are one valid file: gzip calls them members, zstd and
// lz4 frames, bzip2 streams. One thread uses it at a time.
class MemberCompressor {
 public:
  // Fails with kUsage for a codec that does not compress whole files.
  static Result<MemberCompressor> Make(const Compression& compression);

  bool compresses() const { return codec_ != nullptr; }

  Result<std::shared_ptr<arrow::Buffer>> Compress(std::shared_ptr<arrow::Buffer> bytes);

 private:
  Result<int64_t> CompressInto(const arrow::Buffer& bytes, arrow::Buffer& out);
  Result<int64_t> DeflateInto(const arrow::Buffer& bytes, arrow::Buffer& out);

  std::unique_ptr<arrow::util::Codec> codec_;
  std::optional<int> isal_level_;
  std::vector<uint8_t> isal_memory_;
};

}  // namespace towline::csv
