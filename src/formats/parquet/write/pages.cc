#include "formats/parquet/write/pages.h"

#include <array>
#include <limits>

namespace towline::parquet_format {
namespace {

constexpr int64_t kMostPageBytes = std::numeric_limits<int32_t>::max();

// A PageHeader in Thrift's compact protocol: each field is (step from the last field's number) << 4 | type.
class PageHeader {
 public:
  PageHeader(parquet::PageType::type type, int64_t size, int64_t compressed_size, int64_t count,
             parquet::Encoding::type encoding) {
    constexpr uint8_t kStruct = 12;
    constexpr uint8_t kStop = 0;
    const bool data = type == parquet::PageType::DATA_PAGE;
    NextInt32(type);
    NextInt32(size);
    NextInt32(compressed_size);
    bytes_[size_++] = ((data ? 2 : 4) << 4) | kStruct;  // Field 5, data_page_header, or 7, dictionary_page_header.
    NextInt32(count);
    NextInt32(encoding);
    if (data) {
      NextInt32(parquet::Encoding::RLE);  // Of the definition levels,
      NextInt32(parquet::Encoding::RLE);  // and of the repetition levels.
    }
    bytes_[size_++] = kStop;
    bytes_[size_++] = kStop;
  }

  Bytes bytes() const { return {bytes_.data(), size_}; }

 private:
  void NextInt32(int64_t value) {
    constexpr uint8_t kInt32 = 5;
    bytes_[size_++] = (1 << 4) | kInt32;
    size_ = PutVarint(value << 1, &bytes_[size_]) - bytes_.data();
  }

  std::array<uint8_t, 64> bytes_{};
  size_t size_ = 0;
};

// What makes `size` bytes that follow it a Snappy stream of one literal. Returns its end.
uint8_t* PutSnappyLiteralPrefix(int64_t size, uint8_t* out) {
  constexpr uint8_t kLiteralWithFourByteLength = 63 << 2;
  out = PutVarint(size, out);
  *out++ = kLiteralWithFourByteLength;
  StoreAs(out, static_cast<uint32_t>(size - 1));
  return out + sizeof(uint32_t);
}

}  // namespace

Result<std::unique_ptr<PageFramer>> PageFramer::Make(const parquet::WriterProperties& properties) {
  const parquet::ColumnProperties& column = properties.default_column_properties();
  auto framer = std::make_unique<PageFramer>();
  ARROW_ASSIGN_OR_RAISE(framer->codec_, arrow::util::Codec::Create(column.compression(), column.compression_level()));
  return framer;
}

Status PageFramer::AddDataPage(Bytes page, int64_t rows, parquet::Encoding::type encoding, arrow::BufferBuilder& out,
                               ChunkDetails& details) {
  details.values += rows;
  ++details.data_pages[encoding];
  return AddPage(page, parquet::PageType::DATA_PAGE, rows, encoding, out, details);
}

Status PageFramer::AddDictionaryPage(Bytes page, int64_t entries, arrow::BufferBuilder& out, ChunkDetails& details) {
  const int64_t before = out.length();
  ARROW_RETURN_NOT_OK(
      AddPage(page, parquet::PageType::DICTIONARY_PAGE, entries, parquet::Encoding::PLAIN, out, details));
  details.dictionary_bytes = out.length() - before;
  return Status::OK();
}

Status PageFramer::AddPage(Bytes page, parquet::PageType::type type, int64_t count, parquet::Encoding::type encoding,
                           arrow::BufferBuilder& out, ChunkDetails& details) {
  if (std::ssize(page) > kMostPageBytes / 8 * 7)
    return BadData("a value of about 2 GB is too large for a Parquet page");
  std::array<uint8_t, 16> prefix{};
  int64_t prefix_size = 0;
  Bytes body = page;
  if (codec_) {
    ARROW_ASSIGN_OR_RAISE(const bool worthwhile, IsWorthCompressing(page));
    if (worthwhile) {
      ARROW_ASSIGN_OR_RAISE(body, Compress(page));
    } else {
      prefix_size = PutSnappyLiteralPrefix(std::ssize(page), prefix.data()) - prefix.data();
    }
  }
  const PageHeader header(type, std::ssize(page), prefix_size + std::ssize(body), count, encoding);
  const int64_t size = std::ssize(header.bytes()) + prefix_size + std::ssize(body);
  ARROW_RETURN_NOT_OK(out.Reserve(size));
  out.UnsafeAppend(header.bytes().data(), std::ssize(header.bytes()));
  out.UnsafeAppend(prefix.data(), prefix_size);
  out.UnsafeAppend(body.data(), std::ssize(body));
  details.compressed_bytes += size;
  details.uncompressed_bytes += std::ssize(header.bytes()) + std::ssize(page);
  Recycle(compressed_);
  return Status::OK();
}

Result<Bytes> PageFramer::Compress(Bytes page) {
  const int64_t room = codec_->MaxCompressedLen(std::ssize(page), page.data());
  ARROW_RETURN_NOT_OK(compressed_.Reserve(room));
  ARROW_ASSIGN_OR_RAISE(const int64_t size,
                        codec_->Compress(std::ssize(page), page.data(), room, compressed_.mutable_data()));
  return Bytes(compressed_.data(), size);
}

// Snappy is chosen for speed, so a page is stored as it is where a sample from its middle hardly shrinks.
Result<bool> PageFramer::IsWorthCompressing(Bytes page) {
  constexpr size_t kSampleBytes = 4 << 10;
  if (codec_->compression_type() != arrow::Compression::SNAPPY || page.size() < 4 * kSampleBytes) return true;
  ARROW_ASSIGN_OR_RAISE(const Bytes sample, Compress(page.subspan(page.size() / 2, kSampleBytes)));
  return sample.size() < kSampleBytes / 16 * 15;
}

}  // namespace towline::parquet_format
