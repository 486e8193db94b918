#include <arrow/util/bitmap_builders.h>

#include <vector>

#include "formats/parquet/read/value_decoder.h"

namespace towline::parquet_format {
namespace {

// Calls `loop` with the width as a constant where it is a common one, so that each copy is one instruction.
template <typename Loop>
void WithWidth(int width, Loop loop) {
  switch (width) {
    case 4:
      return loop(std::integral_constant<size_t, 4>());
    case 8:
      return loop(std::integral_constant<size_t, 8>());
    case 16:
      return loop(std::integral_constant<size_t, 16>());
    default:
      return loop(static_cast<size_t>(width));
  }
}

class FixedDecoder final : public ValueDecoder {
 public:
  explicit FixedDecoder(FixedLayout layout) : layout_(std::move(layout)) {}

  Status SetDictionary(Bytes plain, int64_t entries) override {
    if (entries * layout_.stored_width > std::ssize(plain)) return TooFewValues();
    dictionary_.resize(entries * layout_.width);
    return entries == 0 ? Status::OK() : layout_.convert(plain.data(), entries, dictionary_.data());
  }

  Status StartBatch(int64_t most_values) override {
    ARROW_ASSIGN_OR_RAISE(values_, arrow::AllocateBuffer(most_values * layout_.width));
    next_ = values_->mutable_data();
    return Status::OK();
  }

  Result<int64_t> AddPlain(Bytes& plain, int64_t count) override {
    count = std::min(count, std::ssize(plain) / layout_.stored_width);
    if (count == 0) return 0;
    ARROW_RETURN_NOT_OK(layout_.convert(plain.data(), count, next_));
    plain = plain.subspan(count * layout_.stored_width);
    next_ += count * layout_.width;
    return count;
  }

  Status AddEntries(std::span<const uint32_t> indices) override {
    WithWidth(layout_.width, [indices, out = next_, entries = dictionary_.data()](auto width) {
#pragma GCC unroll 4
      for (size_t i = 0; i < indices.size(); ++i) std::memcpy(out + (i * width), entries + (indices[i] * width), width);
    });
    next_ += indices.size() * layout_.width;
    return Status::OK();
  }

  int64_t Room(int64_t /*bytes*/) const override { return std::numeric_limits<int64_t>::max(); }

  Result<arrow::BufferVector> FinishBatch(int64_t rows, std::span<const uint64_t> present) override {
    std::shared_ptr<arrow::Buffer> values = std::move(values_);
    if (!present.empty()) {
      ARROW_ASSIGN_OR_RAISE(std::shared_ptr<arrow::Buffer> spread, arrow::AllocateBuffer(rows * layout_.width));
      uint8_t* out = spread->mutable_data();
      std::memset(out, 0, spread->size());
      WithWidth(layout_.width, [&](auto width) {
        ForEachSetBit(present, [out, width, from = values->data()](size_t row) mutable {
          std::memcpy(out + (row * width), from, width);
          from += width;
        });
      });
      values = std::move(spread);
    }
    if (layout_.type->id() == arrow::Type::BOOL) {
      ARROW_ASSIGN_OR_RAISE(values, arrow::internal::BytesToBits(Bytes(values->data(), rows)));
    }
    return arrow::BufferVector{std::move(values)};
  }

 private:
  FixedLayout layout_;
  std::vector<uint8_t> dictionary_;
  std::shared_ptr<arrow::Buffer> values_;
  uint8_t* next_ = nullptr;
};

}  // namespace

std::unique_ptr<ValueDecoder> MakeFixedDecoder(FixedLayout layout) {
  return std::make_unique<FixedDecoder>(std::move(layout));
}

}  // namespace towline::parquet_format
