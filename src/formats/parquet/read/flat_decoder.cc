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
  FlatDecoder(const FieldRequest& request, const parquet::ColumnDescriptor& column, std::unique_ptr<PageStream> pages,
              std::unique_ptr<ValueDecoder> values, Type decoded_type)
      : request_(request),
        column_(column),
        optional_(column.max_definition_level() > 0),
        pages_(std::move(pages)),
        values_(std::move(values)),
        decoded_type_(std::move(decoded_type)),
        needs_cast_(!decoded_type_->Equals(*request.type)) {}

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
      const int64_t step = std::min({most_rows - rows, rows_in_page_, kStepRows, values_->Room(request_.batch_bytes)});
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
      return values_->AddPlain(page_values_, count);
    }
    // Made only now: a page of NULLs alone may lack the header that its encoding starts with.
    if (!transcoder_) transcoder_ = MakeTranscoder(column_, encoding_, page_values_, static_cast<int>(rows_in_page_));
    ARROW_ASSIGN_OR_RAISE(Bytes plain, transcoder_(static_cast<int>(count)));
    return values_->AddPlain(plain, count);
  }

  Status NextDataPage(int64_t& rows_to_skip) {
    while (rows_in_page_ == 0) {
      page_.reset();
      page_ = pages_->Next(rows_to_skip);
      if (!page_) return Failure("it has fewer values than its row group has rows");
      const Bytes bytes(page_->data(), page_->size());
      switch (page_->type()) {
        case parquet::PageType::DICTIONARY_PAGE:
          ARROW_RETURN_NOT_OK(LoadDictionary(static_cast<const parquet::DictionaryPage&>(*page_), bytes));
          break;
        case parquet::PageType::DATA_PAGE:
          ARROW_RETURN_NOT_OK(StartPage(static_cast<const parquet::DataPageV1&>(*page_), bytes));
          break;
        default:
          ARROW_RETURN_NOT_OK(StartPage(static_cast<const parquet::DataPageV2&>(*page_), bytes));
      }
    }
    return Status::OK();
  }

  Status LoadDictionary(const parquet::DictionaryPage& page, Bytes bytes) {
    const bool plain =
        page.encoding() == parquet::Encoding::PLAIN || page.encoding() == parquet::Encoding::PLAIN_DICTIONARY;
    if (!plain || dictionary_entries_ >= 0 || page.num_values() < 0 ||
        column_.physical_type() == parquet::Type::BOOLEAN) {
      return Failure("a dictionary page is malformed or out of place");
    }
    dictionary_entries_ = page.num_values();
    return values_->SetDictionary(bytes, dictionary_entries_);
  }

  Status StartPage(const parquet::DataPageV1& page, Bytes bytes) {
    if (!optional_) return StartValues(page, bytes, 0, 0);
    if (page.definition_level_encoding() != parquet::Encoding::RLE) {
      return BadData("its NULLs are in the retired BIT_PACKED encoding; write the file again with a current tool");
    }
    return StartValues(page, bytes, sizeof(uint32_t),
                       bytes.size() < sizeof(uint32_t) ? -1 : LoadAs<int32_t>(bytes.data()));
  }

  Status StartPage(const parquet::DataPageV2& page, Bytes bytes) {
    return StartValues(page, bytes, page.repetition_levels_byte_length(), page.definition_levels_byte_length());
  }

  Status StartValues(const parquet::DataPage& page, Bytes bytes, int64_t levels_start, int64_t levels_size) {
    if (levels_start < 0 || levels_size < 0 || levels_start + levels_size > std::ssize(bytes)) {
      return Failure("a page is shorter than its levels");
    }
    rows_in_page_ = page.num_values();
    levels_ = HybridDecoder(bytes.subspan(levels_start, levels_size), 1);
    page_values_ = bytes.subspan(levels_start + levels_size);
    transcoder_ = nullptr;
    encoding_ =
        page.encoding() == parquet::Encoding::PLAIN_DICTIONARY ? parquet::Encoding::RLE_DICTIONARY : page.encoding();
    if (encoding_ != parquet::Encoding::RLE_DICTIONARY) return Status::OK();
    if (!page_values_.empty() && page_values_.front() > 32) return Failure("a page's indices are over 32 bits wide");
    indices_ = page_values_.empty() ? HybridDecoder() : HybridDecoder(page_values_.subspan(1), page_values_.front());
    return Status::OK();
  }

  const FieldRequest request_;
  const parquet::ColumnDescriptor& column_;
  const bool optional_;
  const std::unique_ptr<PageStream> pages_;
  const std::unique_ptr<ValueDecoder> values_;
  const Type decoded_type_;
  const bool needs_cast_;
  int64_t dictionary_entries_ = -1;
  std::vector<uint64_t> present_;

  // What is left of the current page.
  std::shared_ptr<parquet::Page> page_;
  int64_t rows_in_page_ = 0;
  parquet::Encoding::type encoding_ = parquet::Encoding::PLAIN;
  HybridDecoder levels_;
  Bytes page_values_;
  HybridDecoder indices_;
  Transcoder transcoder_;
};

}  // namespace

Result<std::unique_ptr<ColumnDecoder>> MakeColumnDecoder(const FieldRequest& request) {
  if (!request.footer->IsFlat(request.field)) return MakeLibraryDecoder(request);
  const int leaf = request.footer->leaves[request.field].front();
  const parquet::ColumnDescriptor& column = *request.footer->metadata->schema()->Column(leaf);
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
  ARROW_ASSIGN_OR_RAISE(auto pages, PageStream::Open(request));
  return std::make_unique<FlatDecoder>(request, column, std::move(pages), std::move(values), std::move(type));
}

}  // namespace towline::parquet_format
