// Compresses pages and puts their headers before them.
#pragma once

#include <arrow/buffer_builder.h>
#include <arrow/util/compression.h>
#include <parquet/properties.h>

#include <memory>

#include "formats/parquet/bits.h"
#include "formats/parquet/write/column_encoder.h"

namespace towline::parquet_format {

// One serves all the columns of an Encoder.
class PageFramer {
 public:
  static Result<std::unique_ptr<PageFramer>> Make(const parquet::WriterProperties& properties);

  // These add a page to `out`, and count it in `details`.
  Status AddDataPage(Bytes page, int64_t rows, parquet::Encoding::type encoding, arrow::BufferBuilder& out,
                     ChunkDetails& details);
  Status AddDictionaryPage(Bytes page, int64_t entries, arrow::BufferBuilder& out, ChunkDetails& details);

 private:
  Status AddPage(Bytes page, parquet::PageType::type type, int64_t count, parquet::Encoding::type encoding,
                 arrow::BufferBuilder& out, ChunkDetails& details);

  // Gives `page` itself where it is to be stored as it is.
  Result<Bytes> Compress(Bytes page);
  Result<Bytes> CompressByCodec(Bytes page);

  std::unique_ptr<arrow::util::Codec> codec_;  // Null for none.
  arrow::BufferBuilder compressed_;
};

// Empties a buffer for its next use. It keeps its memory, unless one huge value made it grow.
inline void Recycle(arrow::BufferBuilder& buffer) {
  constexpr int64_t kMostKeptBytes = 8 << 20;
  if (buffer.capacity() > kMostKeptBytes) buffer.Reset();
  buffer.Rewind(0);
}

}  // namespace towline::parquet_format
