// libparquet writes nested columns only into whole files, so each row group of one is a file in memory, whose chunks
// are then lifted out.
#include <arrow/io/memory.h>
#include <arrow/record_batch.h>
#include <arrow/util/byte_size.h>
#include <parquet/arrow/writer.h>
#include <parquet/metadata.h>

#include "formats/parquet/write/column_encoder.h"
#include "types/cast.h"

namespace towline::parquet_format {
namespace {

class LibraryEncoder final : public ColumnEncoder {
 public:
  LibraryEncoder(std::shared_ptr<arrow::Field> field, std::shared_ptr<parquet::WriterProperties> properties)
      : schema_(arrow::schema({std::move(field)})), properties_(std::move(properties)) {}

  Status Append(const Column& column) override {
    if (!writer_) {
      ARROW_ASSIGN_OR_RAISE(file_, arrow::io::BufferOutputStream::Create());
      ARROW_ASSIGN_OR_RAISE(
          writer_, parquet::arrow::FileWriter::Open(*schema_, arrow::default_memory_pool(), file_, properties_));
    }
    ARROW_ASSIGN_OR_RAISE(const Column portable, CastExact(column, schema_->field(0)->type()));
    ARROW_ASSIGN_OR_RAISE(const int64_t bytes, arrow::util::ReferencedBufferSize(*portable));
    held_bytes_ += bytes + (portable->length() * kLevelBytesPerRow);
    return writer_->WriteRecordBatch(*arrow::RecordBatch::Make(schema_, portable->length(), {portable}));
  }

  int64_t held_bytes() const override { return held_bytes_; }

  Status Finish(EncodedChunks& out) override {
    ARROW_RETURN_NOT_OK(writer_->Close());
    ARROW_ASSIGN_OR_RAISE(const auto bytes, file_->Finish());
    const auto metadata = writer_->metadata();
    if (metadata->num_row_groups() != 1) return Failure("libparquet cut a row group in two");
    const auto group = metadata->RowGroup(0);
    for (int i = 0; i < group->num_columns(); ++i) {
      const auto chunk = group->ColumnChunk(i);
      const int64_t start = chunk->has_dictionary_page() ? chunk->dictionary_page_offset() : chunk->data_page_offset();
      ChunkDetails details{.values = chunk->num_values(),
                           .dictionary_bytes = chunk->data_page_offset() - start,
                           .compressed_bytes = chunk->total_compressed_size(),
                           .uncompressed_bytes = chunk->total_uncompressed_size()};
      for (const parquet::PageEncodingStats& pages : chunk->encoding_stats()) {
        if (pages.page_type == parquet::PageType::DATA_PAGE) details.data_pages[pages.encoding] = pages.count;
      }
      if (const auto statistics = chunk->encoded_statistics()) details.statistics = *statistics;
      out.bytes.push_back(arrow::SliceBuffer(bytes, start, details.compressed_bytes));
      out.chunks.push_back(std::move(details));
    }
    writer_.reset();
    held_bytes_ = 0;
    return Status::OK();
  }

 private:
  static constexpr int64_t kLevelBytesPerRow = 4;

  std::shared_ptr<arrow::Schema> schema_;
  std::shared_ptr<parquet::WriterProperties> properties_;
  std::shared_ptr<arrow::io::BufferOutputStream> file_;
  std::unique_ptr<parquet::arrow::FileWriter> writer_;
  int64_t held_bytes_ = 0;
};

}  // namespace

std::unique_ptr<ColumnEncoder> MakeLibraryEncoder(std::shared_ptr<arrow::Field> field,
                                                  std::shared_ptr<parquet::WriterProperties> properties) {
  return std::make_unique<LibraryEncoder>(std::move(field), std::move(properties));
}

}  // namespace towline::parquet_format
