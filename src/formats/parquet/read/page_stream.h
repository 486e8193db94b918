#pragma once

#include <arrow/buffer.h>
#include <arrow/util/compression.h>

#include <memory>
#include <vector>

#include "formats/parquet/page_header.h"
#include "formats/parquet/read/column_decoder.h"
#include "formats/parquet/snappy.h"

namespace towline::parquet_format {

// The pages of a flat column's chunk. A large page is read and decompressed a part at a time, since DuckDB writes pages
// of up to 100 MB for every column.
class PageStream {
 public:
  // It may throw, as libparquet does.
  Status Open(const FieldRequest& request);

  // Passes over what is left of the current page. The header's sizes and count are not negative.
  Result<PageHeader> NextHeader();

  // Verifies the checksum of the page whose header came last, and makes its bytes available. The levels of a version 2
  // page are not among them, but go to `definition_levels`.
  Status Enter(std::vector<uint8_t>& definition_levels);

  // The decompressed bytes at hand. The caller takes what it has used off the front.
  Bytes& window() { return window_; }

  // Makes the window hold at least `bytes`, or else all the rest of the page. Its old address is then invalid.
  Status Extend(int64_t bytes);

  // How many bytes of the page are still to be taken.
  int64_t unread_bytes() const { return std::ssize(window_) + pending_; }

 private:
  // The file's bytes from position_, not beyond `end`: at least `least` where there are so many. Where it has to read,
  // it reads `wanted`.
  Result<Bytes> Peek(int64_t least, int64_t wanted, int64_t end);
  Status VerifyChecksum();
  void StartBody(bool whole);
  Result<uint8_t*> Produce(uint8_t* out, uint8_t* goal, uint8_t* out_end);
  Result<uint8_t*> Decompress(Bytes& in, uint8_t* out, uint8_t* out_end);

  std::shared_ptr<arrow::io::RandomAccessFile> file_;
  int64_t step_bytes_ = 0;
  int64_t chunk_end_ = 0;
  std::unique_ptr<arrow::util::Codec> codec_;  // Null for none.
  bool always_compressed_ = false;

  int64_t position_ = 0;
  std::unique_ptr<arrow::ResizableBuffer> input_;
  int64_t input_position_ = 0;

  PageHeader header_;
  int64_t body_begin_ = 0;
  int64_t body_size_ = 0;  // Decompressed.
  int64_t page_end_ = 0;

  enum class Method { kCopy, kSnappy, kStreaming, kAtOnce };
  Method method_ = Method::kCopy;
  bool whole_ = false;  // The page is decompressed in one piece.
  SnappyDecoder snappy_;
  std::shared_ptr<arrow::util::Decompressor> streaming_;
  std::unique_ptr<arrow::ResizableBuffer> output_;
  Bytes window_;         // In output_, and ends where the output so far does.
  int64_t pending_ = 0;  // Not yet decompressed.
};

}  // namespace towline::parquet_format
