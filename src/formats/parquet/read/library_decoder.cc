#include <arrow/record_batch.h>
#include <parquet/arrow/reader.h>
#include <parquet/file_reader.h>

#include "formats/columns.h"
#include "formats/parquet/read/column_decoder.h"

namespace towline::parquet_format {
namespace {

class LibraryDecoder final : public ColumnDecoder {
 public:
  Status Open(const FieldRequest& request) {
    type_ = request.type;
    parquet::ArrowReaderProperties properties = ArrowReadingProperties(request.int96_unit);
    properties.set_batch_size(request.batch_rows);
    auto file = parquet::ParquetFileReader::Open(request.file, ReadingProperties(), request.metadata);
    ARROW_ASSIGN_OR_RAISE(file_,
                          parquet::arrow::FileReader::Make(arrow::default_memory_pool(), std::move(file), properties));
    return file_->GetRecordBatchReader({0}, request.leaves).Value(&batches_);
  }

  Result<Column> Read(int64_t rows) override {
    ARROW_ASSIGN_OR_RAISE(const Column column, Take(rows));
    return CheckAndCast(column, type_);
  }

  // Pages of a repeated field do not say how many rows they hold.
  Status Skip(int64_t rows) override {
    while (rows > 0) {
      ARROW_ASSIGN_OR_RAISE(const Column column, Take(rows));
      rows -= column->length();
    }
    return Status::OK();
  }

 private:
  Result<Column> Take(int64_t rows) {
    if (!rest_ || rest_->length() == 0) {
      ARROW_ASSIGN_OR_RAISE(const auto batch, batches_->Next());
      if (!batch || batch->num_rows() == 0) return Failure("it has fewer values than its row group has rows");
      rest_ = batch->column(0);
    }
    Column taken = rest_->Slice(0, rows);
    rest_ = rest_->Slice(taken->length());
    return taken;
  }

  Type type_;
  std::unique_ptr<parquet::arrow::FileReader> file_;
  std::unique_ptr<arrow::RecordBatchReader> batches_;
  Column rest_;
};

}  // namespace

Result<std::unique_ptr<ColumnDecoder>> MakeLibraryDecoder(const FieldRequest& request) {
  auto decoder = std::make_unique<LibraryDecoder>();
  ARROW_RETURN_NOT_OK(decoder->Open(request));
  return decoder;
}

}  // namespace towline::parquet_format
