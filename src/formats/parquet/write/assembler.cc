#include "formats/parquet/write/assembler.h"

#include <arrow/io/memory.h>
#include <parquet/file_writer.h>
#include <parquet/metadata.h>

#include "formats/parquet/library.h"
#include "formats/parquet/write/column_encoder.h"

namespace towline::parquet_format {
namespace {

class ParquetAssembler final : public Assembler {
 public:
  ParquetAssembler(const FileLayout& layout, std::shared_ptr<arrow::io::OutputStream> out)
      : layout_(layout),
        out_(std::move(out)),
        footer_(parquet::FileMetaDataBuilder::Make(layout.schema.get(), layout.properties)) {}

  Status Append(const Fragment& fragment) override {
    ARROW_RETURN_NOT_OK(Start());
    for (const auto& bytes : fragment.bytes) ARROW_RETURN_NOT_OK(out_->Write(bytes));
    return Guarded([&] {
      Record(fragment.rows, std::any_cast<const std::vector<ChunkDetails>&>(fragment.details));
      return Status::OK();
    });
  }

  Status Finish() override {
    ARROW_RETURN_NOT_OK(Start());
    // The library asks its stream for the position, which a pipe cannot give.
    ARROW_ASSIGN_OR_RAISE(const auto footer, arrow::io::BufferOutputStream::Create());
    ARROW_RETURN_NOT_OK(Guarded([&] {
      parquet::WriteFileMetaData(*footer_->Finish(layout_.metadata), footer.get());
      return Status::OK();
    }));
    ARROW_ASSIGN_OR_RAISE(const auto bytes, footer->Finish());
    return out_->Write(bytes);
  }

 private:
  Status Start() {
    if (position_ > 0) return Status::OK();
    position_ = sizeof(parquet::kParquetMagic);
    return out_->Write(parquet::kParquetMagic, position_);
  }

  void Record(int64_t rows, const std::vector<ChunkDetails>& chunks) {
    parquet::RowGroupMetaDataBuilder* group = footer_->AppendRowGroup();
    group->set_num_rows(rows);
    for (const ChunkDetails& chunk : chunks) {
      parquet::ColumnChunkMetaDataBuilder* column = group->NextColumnChunk();
      if (chunk.statistics.is_set()) {
        parquet::EncodedStatistics statistics = chunk.statistics;
        statistics.set_is_signed(column->descr()->sort_order() == parquet::SortOrder::SIGNED);
        column->SetStatistics(statistics);
      }
      const bool has_dictionary = chunk.dictionary_bytes > 0;
      std::map<parquet::Encoding::type, int32_t> dictionary_pages;
      if (has_dictionary) dictionary_pages[parquet::Encoding::PLAIN] = 1;
      column->Finish(chunk.values, has_dictionary ? position_ : 0, /*index_page_offset=*/-1,
                     position_ + chunk.dictionary_bytes, chunk.compressed_bytes, chunk.uncompressed_bytes,
                     has_dictionary, has_dictionary && chunk.data_pages.contains(parquet::Encoding::PLAIN),
                     dictionary_pages, chunk.data_pages);
      position_ += chunk.compressed_bytes;
    }
    group->Finish(/*total_bytes_written=*/0);  // It adds up the chunks itself.
  }

  const FileLayout& layout_;
  std::shared_ptr<arrow::io::OutputStream> out_;
  std::unique_ptr<parquet::FileMetaDataBuilder> footer_;
  int64_t position_ = 0;
};

}  // namespace

std::unique_ptr<Assembler> MakeAssembler(const FileLayout& layout, std::shared_ptr<arrow::io::OutputStream> out) {
  return std::make_unique<ParquetAssembler>(layout, std::move(out));
}

}  // namespace towline::parquet_format
