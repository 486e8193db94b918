#pragma once

#include <arrow/buffer.h>
#include <parquet/properties.h>
#include <parquet/statistics.h>

#include <map>
#include <memory>
#include <vector>

#include "types/canonical.h"

namespace towline::parquet_format {

// What the footer says of one column chunk, except for where it lies. Sizes include page headers.
struct ChunkDetails {
  int64_t values = 0;
  int64_t dictionary_bytes = 0;  // The dictionary page comes first. 0 where there is none.
  int64_t compressed_bytes = 0;
  int64_t uncompressed_bytes = 0;
  std::map<parquet::Encoding::type, int32_t> data_pages;  // How many of each encoding.
  parquet::EncodedStatistics statistics;
};

// A row group in the making. `chunks` becomes its Fragment's details.
struct EncodedChunks {
  arrow::BufferVector bytes;
  std::vector<ChunkDetails> chunks;
};

// Encodes one field, row group after row group. It may throw, as libparquet does.
class ColumnEncoder {
 public:
  virtual ~ColumnEncoder() = default;

  // `column` has the field's stored type.
  virtual Status Append(const Column& column) = 0;

  // About how much memory the unfinished row group takes.
  virtual int64_t held_bytes() const = 0;

  // Adds a chunk for each leaf of the field. Only after an Append.
  virtual Status Finish(EncodedChunks& out) = 0;
};

// libparquet's encoder, for any field. `field` has a portable type.
std::unique_ptr<ColumnEncoder> MakeLibraryEncoder(std::shared_ptr<arrow::Field> field,
                                                  std::shared_ptr<parquet::WriterProperties> properties);

}  // namespace towline::parquet_format
