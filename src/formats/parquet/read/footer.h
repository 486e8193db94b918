#pragma once

#include <arrow/io/interfaces.h>
#include <parquet/metadata.h>
#include <parquet/properties.h>

#include <memory>
#include <vector>

#include "core/status.h"
#include "formats/parquet/footer_parts.h"

namespace towline::parquet_format {

// How every file is read: page by page, with checksums verified.
parquet::ReaderProperties ReadingProperties();
parquet::ArrowReaderProperties ArrowReadingProperties(arrow::TimeUnit::type int96_unit);

// What a file says of itself. Any thread may use it.
struct Footer {
  // The error says whether the file is empty, cut short, encrypted or something else.
  static Result<std::shared_ptr<const Footer>> Read(const std::shared_ptr<arrow::io::RandomAccessFile>& file);

  // The fields as libparquet decodes them.
  Result<std::shared_ptr<arrow::Schema>> ArrowSchema(arrow::TimeUnit::type int96_unit) const;

  // Whether the field is one leaf with no repetition.
  bool IsFlat(int field) const;

  // About how large a field of a row group is once decoded. It may throw.
  int64_t DecodedBytes(const parquet::RowGroupMetaData& group, int field) const;

  // The metadata of a file that has only this row group. It may throw.
  std::shared_ptr<parquet::FileMetaData> WithRowGroup(int index) const;

  std::shared_ptr<arrow::Buffer> bytes;
  FooterParts parts;
  std::shared_ptr<parquet::FileMetaData> metadata;  // With no row groups.
  std::vector<std::vector<int>> leaves;             // The Parquet columns of each field.
};

// For an error from decoding a file's bytes. Those that are already classified pass through.
Status AsDamage(const Status& status);

}  // namespace towline::parquet_format
