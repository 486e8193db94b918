#include <arrow/array/util.h>
#include <arrow/type_traits.h>
#include <arrow/util/bitmap_ops.h>

#include <algorithm>
#include <array>

#include "formats/parquet/hybrid.h"
#include "formats/parquet/kernels.h"
#include "formats/parquet/read/page_stream.h"
#include "formats/parquet/read/value_decoder.h"
#include "types/cast.h"

namespace towline::parquet_format {
namespace {

class FlatDecoder final : public ColumnDecoder {
 public:
  // `values` gives columns of `decoded_type`.
  FlatDecoder(const FieldRequest& request, const parquet::ColumnDescriptor& column,
              std::unique_ptr<ValueDecoder> values, Type decoded_type)
      : request_(request),
        column_(column),
        optional_(column.max_definition_level() > 0),
        values_(std::move(values)),
        decoded_type_(std::move(decoded_type)),
        needs_cast_(!decoded_type_->Equals(*request.type)) {}

  Status Open() { return pages_.Open(request_); }

  Result<Column> Read(int64_t rows) override {
    ARROW_ASSIGN_OR_RAISE(const Column column, Decode(rows));
    return needs_cast_ ? CastExact(column, request_.type) : column;
  }

  Status Skip(int64_t rows) override {
    if (rows >= rows_in_page_) {
      rows -= std::exchange(rows_in_page_, 0);
      ARROW_RETURN_NOT_OK(NextDataPage(rows));
    }
    while (rows > 0) {
      ARROW_ASSIGN_OR_RAISE(const Column column, Decode(std::min(rows, request_.batch_rows)));
      rows -= column->length();
    }
    return Status::OK();
  }

 private:
  // Indices of this many values stay in the first-level cache.
  static constexpr int64_t kStepRows = 1024;

  Result<Column> Decode(int64_t most_rows) {
    ARROW_RETURN_NOT_OK(values_->StartBatch(most_rows));
    present_.assign(optional_ ? (most_rows + 63) / 64 : 0, 0);
    auto* present = reinterpret_cast<uint8_t*>(present_.data());
    int64_t rows = 0;
    int64_t nulls = 0;
    while (rows < most_rows && values_->Room(request_.batch_bytes) > 0) {
      int64_t none = 0;
      if (rows_in_page_ == 0) ARROW_RETURN_NOT_OK(NextDataPage(none));
      const int64_t step = std::min({most_rows - rows, rows_in_page_, step_rows_, values_->Room(request_.batch_bytes)});
      int64_t count = step;
      if (optional_) {
        ARROW_RETURN_NOT_OK(levels_.ReadLevels(step, present, rows));
        count = arrow::internal::CountSetBits(present, rows, step);
      }
      if (count > 0) ARROW_RETURN_NOT_OK(AddValues(count));
      rows += step;
      nulls += step - count;
      rows_in_page_ -= step;
    }
    ARROW_ASSIGN_OR_RAISE(arrow::BufferVector buffers,
                          values_->FinishBatch(rows, std::span(present_).first(nulls > 0 ? present_.size() : 0)));
    buffers.insert(buffers.begin(), nulls > 0 ? arrow::Buffer::FromVector(std::move(present_)) : nullptr);
    return arrow::MakeArray(arrow::ArrayData::Make(decoded_type_, rows, std::move(buffers), nulls));
  }

  Status AddValues(int64_t count) {
    if (encoding_ == parquet::Encoding::RLE_DICTIONARY) {
      std::array<uint32_t, kStepRows> storage;
      const std::span<uint32_t> indices = std::span(storage).first(count);
      ARROW_RETURN_NOT_OK(indices_.ReadIndices(indices));
      if (FindBounds(indices).max >= dictionary_entries_) return Failure("a value is not in its dictionary");
      return values_->AddEntries(indices);
    }
    if (encoding_ == parquet::Encoding::PLAIN && column_.physical_type() != parquet::Type::BOOLEAN) {
      return AddPlain(count);
    }
    // Made only now: a page of NULLs alone may lack the header that its encoding starts with.
    if (!transcoder_) {
      ARROW_ASSIGN_OR_RAISE(const Bytes page, RestOfPage());
      transcoder_ = MakeTranscoder(column_, encoding_, page, static_cast<int>(rows_in_page_));
    }
    ARROW_ASSIGN_OR_RAISE(Bytes plain, transcoder_(static_cast<int>(count)));
    return values_->AddPlain(plain, count).status();
  }

  Status AddPlain(int64_t count) {
    while (true) {
      ARROW_ASSIGN_OR_RAISE(const int64_t added, values_->AddPlain(pages_.window(), count));
      count -= added;
      if (count == 0) return Status::OK();
      const int64_t held = std::ssize(pages_.window());
      if (held == pages_.unread_bytes()) return TooFewValues();
      ARROW_RETURN_NOT_OK(pages_.Extend((2 * held) + 1));
    }
  }

  Result<Bytes> RestOfPage() {
    ARROW_RETURN_NOT_OK(pages_.Extend(pages_.unread_bytes()));
    return pages_.window();
  }

  // Data pages that lie wholly within `rows_to_skip` are passed over unread, and their rows are taken off it.
  Status NextDataPage(int64_t& rows_to_skip) {
    while (rows_in_page_ == 0) {
      ARROW_ASSIGN_OR_RAISE(const PageHeader header, pages_.NextHeader());
      if (header.type == parquet::PageType::DICTIONARY_PAGE) {
        ARROW_RETURN_NOT_OK(LoadDictionary(header));
      } else if (header.values <= rows_to_skip) {
        rows_to_skip -= header.values;
      } else {
        ARROW_RETURN_NOT_OK(StartDataPage(header));
      }
    }
    return Status::OK();
  }

  Status LoadDictionary(const PageHeader& header) {
    const bool plain =
        header.encoding == parquet::Encoding::PLAIN || header.encoding == parquet::Encoding::PLAIN_DICTIONARY;
    if (!plain || dictionary_entries_ >= 0 || column_.physical_type() == parquet::Type::BOOLEAN) {
      return Failure("a dictionary page is malformed or out of place");
    }
    dictionary_entries_ = header.values;
    ARROW_RETURN_NOT_OK(pages_.Enter(level_bytes_));
    ARROW_ASSIGN_OR_RAISE(const Bytes page, RestOfPage());
    return values_->SetDictionary(page, dictionary_entries_);
  }

  // A version 1 page starts with the length of its levels.
  Status TakeLevels(const PageHeader& header) {
    if (header.level_encoding == parquet::Encoding::BIT_PACKED) {
      return BadData("its NULLs are in the retired BIT_PACKED encoding; write the file again with a current tool");
    }
    constexpr int64_t kLengthBytes = 4;
    Bytes& window = pages_.window();
    ARROW_RETURN_NOT_OK(pages_.Extend(kLengthBytes));
    const int64_t end = kLengthBytes + (window.size() < kLengthBytes ? 0 : int64_t{LoadAs<uint32_t>(window.data())});
    if (end > pages_.unread_bytes()) return Failure("a page is shorter than its levels");
    ARROW_RETURN_NOT_OK(pages_.Extend(end));
    level_bytes_.assign(window.begin() + kLengthBytes, window.begin() + end);
    window = window.subspan(end);
    return Status::OK();
  }

  Status StartDataPage(const PageHeader& header) {
    transcoder_ = nullptr;
    ARROW_RETURN_NOT_OK(pages_.Enter(level_bytes_));
    if (optional_ && header.type == parquet::PageType::DATA_PAGE) ARROW_RETURN_NOT_OK(TakeLevels(header));
    levels_ = HybridDecoder(level_bytes_, 1);
    rows_in_page_ = header.values;
    step_rows_ = std::min(kStepRows, 1 + (request_.batch_bytes / (1 + (header.size / header.values))));

    if (header.encoding < 0 || header.encoding >= parquet::Encoding::UNDEFINED) {
      return BadData("it has an encoding, number {}, that towline does not know", header.encoding);
    }
    encoding_ = static_cast<parquet::Encoding::type>(header.encoding);
    if (encoding_ == parquet::Encoding::PLAIN_DICTIONARY) encoding_ = parquet::Encoding::RLE_DICTIONARY;
    if (encoding_ != parquet::Encoding::RLE_DICTIONARY) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(const Bytes page, RestOfPage());
    if (!page.empty() && page.front() > 32) return Failure("a page's indices are over 32 bits wide");
    indices_ = page.empty() ? HybridDecoder() : HybridDecoder(page.subspan(1), page.front());
    return Status::OK();
  }

  const FieldRequest request_;
  const parquet::ColumnDescriptor& column_;
  const bool optional_;
  const std::unique_ptr<ValueDecoder> values_;
  const Type decoded_type_;
  const bool needs_cast_;
  int64_t dictionary_entries_ = -1;
  std::vector<uint64_t> present_;

  // What is left of the current page.
  PageStream pages_;
  int64_t step_rows_ = 0;
  std::vector<uint8_t> level_bytes_;
  int64_t rows_in_page_ = 0;
  parquet::Encoding::type encoding_ = parquet::Encoding::PLAIN;
  HybridDecoder levels_;
  HybridDecoder indices_;
  Transcoder transcoder_;
};

}  // namespace

Result<std::unique_ptr<ColumnDecoder>> MakeColumnDecoder(const FieldRequest& request) {
  if (!request.flat) return MakeLibraryDecoder(request);
  const parquet::ColumnDescriptor& column = *request.metadata->schema()->Column(request.leaves.front());
  ARROW_ASSIGN_OR_RAISE(Type type, CanonicalType(request.file_type));
  std::unique_ptr<ValueDecoder> values;
  if (column.physical_type() == parquet::Type::BYTE_ARRAY && arrow::is_binary_like(type->storage_id())) {
    values = MakeBytesDecoder(/*text=*/type->storage_id() == arrow::Type::STRING);
  } else if (std::optional<FixedLayout> layout = FixedLayoutOf(column, request.file_type)) {
    type = layout->type;
    values = MakeFixedDecoder(std::move(*layout));
  } else {
    return MakeLibraryDecoder(request);
  }
  auto decoder = std::make_unique<FlatDecoder>(request, column, std::move(values), std::move(type));
  ARROW_RETURN_NOT_OK(decoder->Open());
  return decoder;
}

}  // namespace towline::parquet_format
