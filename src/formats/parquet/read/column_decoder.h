#pragma once

#include <arrow/io/interfaces.h>

#include <memory>

#include "formats/parquet/read/footer.h"
#include "types/canonical.h"

namespace towline::parquet_format {

// One field of one row group, and how to deliver it.
struct FieldRequest {
  std::shared_ptr<arrow::io::RandomAccessFile> file;
  std::shared_ptr<parquet::FileMetaData> metadata;  // From Footer::WithRowGroup.
  std::vector<int> leaves;
  bool flat = false;
  Type file_type;  // From Footer::ArrowSchema.
  Type type;       // The source's.
  arrow::TimeUnit::type int96_unit = arrow::TimeUnit::MICRO;
  int64_t batch_rows = 0;    // What Read usually asks for.
  int64_t batch_bytes = 0;   // Past this size, Read may stop early.
  int64_t buffer_bytes = 0;  // How much of a page to decompress at a time.
};

// Decodes a field from the start of its row group onwards. The caller never asks for more rows than the footer
// promises. It may throw, as libparquet does.
class ColumnDecoder {
 public:
  virtual ~ColumnDecoder() = default;

  // From one row up to `rows`, checked and of the source's type.
  virtual Result<Column> Read(int64_t rows) = 0;
  virtual Status Skip(int64_t rows) = 0;
};

// Our own decoder for a flat field of a common type, else libparquet's.
Result<std::unique_ptr<ColumnDecoder>> MakeColumnDecoder(const FieldRequest& request);

// libparquet's decoder, for any field.
Result<std::unique_ptr<ColumnDecoder>> MakeLibraryDecoder(const FieldRequest& request);

}  // namespace towline::parquet_format
