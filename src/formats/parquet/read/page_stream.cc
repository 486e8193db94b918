#include "formats/parquet/read/page_stream.h"

#include <algorithm>

namespace towline::parquet_format {
namespace {

// A range of a file. Unlike Arrow's buffered stream, it can pass over bytes without reading them.
class ChunkStream final : public arrow::io::InputStream {
 public:
  ChunkStream(std::shared_ptr<arrow::io::RandomAccessFile> file, int64_t begin, int64_t end)
      : file_(std::move(file)), position_(begin), end_(end) {}

  // The next Read only moves the position.
  void DiscardNextRead() { discard_ = true; }

  Result<std::string_view> Peek(int64_t size) override {
    size = std::min(size, end_ - position_);
    if (!Holds(size)) {
      ARROW_ASSIGN_OR_RAISE(ahead_, file_->ReadAt(position_, std::min(2 * size, end_ - position_)));
      ahead_position_ = position_;
    }
    return std::string_view(*ahead_).substr(position_ - ahead_position_, size);
  }

  Result<std::shared_ptr<arrow::Buffer>> Read(int64_t size) override {
    size = std::min(size, end_ - position_);
    const int64_t start = position_;
    const bool held = Holds(size);
    position_ += size;
    if (std::exchange(discard_, false)) return std::make_shared<arrow::Buffer>(nullptr, 0);
    if (held) return arrow::SliceBuffer(ahead_, start - ahead_position_, size);
    return file_->ReadAt(start, size);
  }

  Result<int64_t> Read(int64_t size, void* out) override {
    ARROW_ASSIGN_OR_RAISE(const auto bytes, Read(size));
    std::copy_n(bytes->data(), bytes->size(), static_cast<uint8_t*>(out));
    return bytes->size();
  }

  Result<int64_t> Tell() const override { return position_; }
  Status Close() override { return Status::OK(); }
  bool closed() const override { return false; }

 private:
  bool Holds(int64_t size) const { return ahead_ && position_ + size <= ahead_position_ + ahead_->size(); }

  std::shared_ptr<arrow::io::RandomAccessFile> file_;
  int64_t position_;
  int64_t end_;
  bool discard_ = false;
  std::shared_ptr<arrow::Buffer> ahead_;
  int64_t ahead_position_ = 0;
};

}  // namespace

Result<std::unique_ptr<PageStream>> PageStream::Open(const FieldRequest& request) {
  const parquet::FileMetaData& metadata = *request.footer->metadata;
  const int leaf = request.footer->leaves[request.field].front();
  const auto group = metadata.RowGroup(request.row_group);
  const auto chunk = group->ColumnChunk(leaf);
  if (chunk->crypto_metadata()) return BadData("it is encrypted, which towline cannot read");

  int64_t begin = chunk->data_page_offset();
  if (chunk->has_dictionary_page() && chunk->dictionary_page_offset() > 0) {
    begin = std::min(begin, chunk->dictionary_page_offset());
  }
  ARROW_ASSIGN_OR_RAISE(const int64_t file_size, request.file->GetSize());
  int64_t size = chunk->total_compressed_size();
  if (begin < 0 || size < 0 || size > file_size - begin) return Failure("its pages lie outside the file");

  // Old parquet-mr left the dictionary page's header out of the size, and old Arrow called compressed pages plain.
  using Version = parquet::ApplicationVersion;
  constexpr int64_t kMostDictionaryHeaderBytes = 100;
  if (metadata.writer_version().VersionLt(Version::PARQUET_816_FIXED_VERSION())) {
    size = std::min(size + kMostDictionaryHeaderBytes, file_size - begin);
  }
  const bool always_compressed = metadata.writer_version().VersionLt(Version::PARQUET_CPP_10353_FIXED_VERSION());

  auto bytes = std::make_shared<ChunkStream>(request.file, begin, begin + size);
  auto stream = std::make_unique<PageStream>();
  stream->pages_ = parquet::PageReader::Open(bytes, chunk->num_values(), chunk->compression(), ReadingProperties(),
                                             *metadata.schema()->Column(leaf), always_compressed);
  stream->pages_->set_data_page_filter([bytes, &rows = stream->rows_to_skip_](const parquet::DataPageStats& page) {
    if (page.num_values > rows) return false;
    rows -= page.num_values;
    bytes->DiscardNextRead();
    return true;
  });
  return stream;
}

std::shared_ptr<parquet::Page> PageStream::Next(int64_t& rows_to_skip) {
  rows_to_skip_ = rows_to_skip;
  std::shared_ptr<parquet::Page> page = pages_->NextPage();
  rows_to_skip = rows_to_skip_;
  return page;
}

}  // namespace towline::parquet_format
