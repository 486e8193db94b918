#include "formats/parquet/write/assembler.h"

#include <parquet/file_writer.h>
#include <parquet/metadata.h>

#include "formats/parquet/footer_parts.h"
#include "formats/parquet/library.h"
#include "formats/parquet/write/column_encoder.h"

namespace towline::parquet_format {
namespace {

class ParquetAssembler final : public Assembler {
 public:
  ParquetAssembler(const FileLayout& layout, std::shared_ptr<arrow::io::OutputStream> out)
      : layout_(layout), out_(std::move(out)) {}

  Status Append(const Fragment& fragment) override {
    ARROW_RETURN_NOT_OK(Start());
    for (const auto& bytes : fragment.bytes) ARROW_RETURN_NOT_OK(out_->Write(bytes));
    return Guarded([&] {
      const auto footer = NewFooter();
      Describe(fragment.rows, std::any_cast<const std::vector<ChunkDetails>&>(fragment.details),
               *footer->AppendRowGroup());
      const std::string bytes = footer->Finish()->SerializeToString();
      row_groups_.emplace_back(FooterParts::Split(bytes).value().row_groups.at(0));
      rows_ += fragment.rows;
      return Status::OK();
    });
  }

  Status Finish() override {
    ARROW_RETURN_NOT_OK(Start());
    return Guarded([&] { return WriteFooter(); });
  }

 private:
  Status Start() {
    if (position_ > 0) return Status::OK();
    position_ = sizeof(parquet::kParquetMagic);
    return out_->Write(parquet::kParquetMagic, position_);
  }

  std::unique_ptr<parquet::FileMetaDataBuilder> NewFooter() const {
    return parquet::FileMetaDataBuilder::Make(layout_.schema.get(), layout_.properties);
  }

  Status WriteFooter() {
    const std::string empty = NewFooter()->Finish(layout_.metadata)->SerializeToString();
    const FooterParts parts = FooterParts::Split(empty).value();
    const std::string head = parts.Head(rows_, std::ssize(row_groups_));
    size_t size = head.size() + parts.tail.size();
    ARROW_RETURN_NOT_OK(out_->Write(head));
    for (const std::string& group : row_groups_) {
      ARROW_RETURN_NOT_OK(out_->Write(group));
      size += group.size();
    }
    if (!std::in_range<int32_t>(size))
      return Failure("the Parquet footer is over 2 GB; write a folder of files instead");
    const auto length = static_cast<int32_t>(size);
    ARROW_RETURN_NOT_OK(out_->Write(parts.tail));
    ARROW_RETURN_NOT_OK(out_->Write(&length, sizeof(length)));
    return out_->Write(parquet::kParquetMagic, sizeof(parquet::kParquetMagic));
  }

  void Describe(int64_t rows, const std::vector<ChunkDetails>& chunks, parquet::RowGroupMetaDataBuilder& group) {
    group.set_num_rows(rows);
    for (const ChunkDetails& chunk : chunks) {
      parquet::ColumnChunkMetaDataBuilder* column = group.NextColumnChunk();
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
    group.Finish(/*total_bytes_written=*/0);  // It adds up the chunks itself.
  }

  const FileLayout& layout_;
  std::shared_ptr<arrow::io::OutputStream> out_;
  std::vector<std::string> row_groups_;  // Their metadata, serialized.
  int64_t rows_ = 0;
  int64_t position_ = 0;
};

}  // namespace

std::unique_ptr<Assembler> MakeAssembler(const FileLayout& layout, std::shared_ptr<arrow::io::OutputStream> out) {
  return std::make_unique<ParquetAssembler>(layout, std::move(out));
}

}  // namespace towline::parquet_format
