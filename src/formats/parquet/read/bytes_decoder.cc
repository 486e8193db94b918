#include <arrow/buffer_builder.h>
#include <simdutf.h>

#include <algorithm>
#include <limits>

#include "core/batch.h"
#include "formats/parquet/read/value_decoder.h"

namespace towline::parquet_format {
namespace {

constexpr int64_t kLengthPrefixBytes = 4;

// Byte strings laid out as in Arrow, with kShortCopyBytes to spare after the last.
class StringList {
 public:
  Status Start(int64_t most_values, int64_t expected_bytes) {
    ARROW_ASSIGN_OR_RAISE(offsets_, arrow::AllocateBuffer((most_values + 1) * int64_t{sizeof(int32_t)}));
    offsets()[0] = 0;
    count_ = 0;
    data_.Reset();
    return Reserve(expected_bytes);
  }

  int64_t count() const { return count_; }
  int64_t bytes() const { return data_.length(); }
  const uint8_t* data() const { return data_.data(); }
  int32_t* offsets() const { return offsets_->mutable_data_as<int32_t>(); }

  // As ValueDecoder::AddPlain.
  Status AddPlain(Bytes& plain, int64_t count) {
    const uint8_t* from = plain.data();
    const uint8_t* const from_end = from + plain.size();
    int32_t* next = offsets() + count_ + 1;
    const int32_t* const last = next + count;
    for (int64_t lacking = 1; lacking > 0;) {
      uint8_t* const out = data_.mutable_data();
      const int64_t room = std::min(data_.capacity() - kShortCopyBytes, kMostBytes);
      int64_t used = data_.length();
      for (lacking = 0; next < last && from_end - from >= kLengthPrefixBytes; ++next) {
        const int64_t size = LoadAs<uint32_t>(from);
        if (size > from_end - from - kLengthPrefixBytes) [[unlikely]]
          break;
        if (used + size > room) [[unlikely]] {
          lacking = size;
          break;
        }
        CopyValue(out + used, from + kLengthPrefixBytes, size, from_end);
        from += kLengthPrefixBytes + size;
        used += size;
        *next = static_cast<int32_t>(used);
      }
      data_.UnsafeAdvance(used - data_.length());
      ARROW_RETURN_NOT_OK(Reserve(lacking));
    }
    count_ = next - offsets() - 1;
    plain = {from, from_end};
    return Status::OK();
  }

  // No entry of `dictionary` is longer than `longest`.
  Status AddEntries(const StringList& dictionary, int64_t longest, std::span<const uint32_t> indices) {
    const int32_t* starts = dictionary.offsets();
    int64_t most_bytes = std::ssize(indices) * longest;
    if (longest > kShortCopyBytes) {
      most_bytes = 0;
      for (const uint32_t index : indices) most_bytes += starts[index + 1] - starts[index];
    }
    ARROW_RETURN_NOT_OK(Reserve(most_bytes));
    const auto gather = [&](auto copy) {
      const uint8_t* const entries = dictionary.data();
      uint8_t* const out = data_.mutable_data();
      int32_t* next = offsets() + count_ + 1;
      int64_t used = data_.length();
      for (const uint32_t index : indices) {
        const int64_t start = starts[index];
        const int64_t size = starts[index + 1] - start;
        copy(out + used, entries + start, size);
        used += size;
        *next++ = static_cast<int32_t>(used);
      }
      data_.UnsafeAdvance(used - data_.length());
    };
    if (longest <= 16) {
      gather([](uint8_t* to, const uint8_t* from, int64_t /*size*/) { std::memcpy(to, from, 16); });
    } else if (longest <= 32) {
      gather([](uint8_t* to, const uint8_t* from, int64_t /*size*/) { std::memcpy(to, from, 32); });
    } else {
      gather([](uint8_t* to, const uint8_t* from, int64_t size) { CopyValue(to, from, size, from + kShortCopyBytes); });
    }
    count_ += std::ssize(indices);
    return Status::OK();
  }

  // Of the values from `first` on.
  Status CheckUtf8(int64_t first) const {
    const int32_t* starts = offsets();
    const auto* text = reinterpret_cast<const char*>(data());
    const std::string_view all(text + starts[first], text + bytes());
    if (simdutf::validate_ascii(all.data(), all.size())) return Status::OK();
    // Valid as a whole is enough if no value starts inside a character.
    bool valid = simdutf::validate_utf8(all.data(), all.size());
    for (int64_t i = first; i < count_ && starts[i] < bytes(); ++i) valid &= (data()[starts[i]] & 0xC0U) != 0x80U;
    for (int64_t i = first; i < count_ && !valid; ++i) {
      const std::string_view value(text + starts[i], text + starts[i + 1]);
      if (simdutf::validate_utf8(value.data(), value.size())) continue;
      return BadData("the text {} is not UTF-8; leave the column out with --select", Excerpt(value));
    }
    return Status::OK();
  }

  Result<arrow::BufferVector> Finish(int64_t rows, std::span<const uint64_t> present) {
    if (!present.empty()) {
      ARROW_ASSIGN_OR_RAISE(auto spread, arrow::AllocateBuffer((rows + 1) * int64_t{sizeof(int32_t)}));
      auto* out = spread->mutable_data_as<int32_t>();
      const int32_t* offset = offsets();
      *out++ = 0;
      for (int64_t row = 0; row < rows; ++row) {
        offset += (present[row / 64] >> (row % 64)) & 1;
        out[row] = *offset;
      }
      offsets_ = std::move(spread);
    }
    // The spare bytes are part of the buffer, so that whoever takes the batch can copy in whole words too.
    ARROW_RETURN_NOT_OK(data_.Advance(kShortCopyBytes));
    ARROW_ASSIGN_OR_RAISE(auto data, data_.Finish(/*shrink_to_fit=*/false));
    return arrow::BufferVector{std::move(offsets_), std::move(data)};
  }

 private:
  static constexpr int64_t kMostBytes = std::numeric_limits<int32_t>::max();

  Status Reserve(int64_t more) {
    if (data_.length() + more > kMostBytes) return BadData("its values are too large: over 2 GB in a few rows");
    return data_.Reserve(more + kShortCopyBytes);
  }

  std::shared_ptr<arrow::Buffer> offsets_;
  arrow::BufferBuilder data_;
  int64_t count_ = 0;
};

class BytesDecoder final : public ValueDecoder {
 public:
  explicit BytesDecoder(bool text) : text_(text) {}

  Status SetDictionary(Bytes plain, int64_t entries) override {
    const int64_t bytes = std::ssize(plain) - (entries * kLengthPrefixBytes);
    if (bytes < 0) return TooFewValues();
    ARROW_RETURN_NOT_OK(dictionary_.Start(entries, bytes));
    ARROW_RETURN_NOT_OK(AddChecked(dictionary_, plain, entries));
    if (dictionary_.count() < entries) return TooFewValues();
    const int32_t* starts = dictionary_.offsets();
    for (int64_t i = 0; i < entries; ++i) longest_entry_ = std::max<int64_t>(longest_entry_, starts[i + 1] - starts[i]);
    return Status::OK();
  }

  Status StartBatch(int64_t most_values) override {
    const int64_t expected_bytes = longest_entry_ <= kShortCopyBytes ? most_values * longest_entry_ : 0;
    return batch_.Start(most_values,
                        std::max(expected_bytes, std::min(last_bytes_ + (last_bytes_ / 8), 4 * kBatchBytes)));
  }

  Result<int64_t> AddPlain(Bytes& plain, int64_t count) override { return AddChecked(batch_, plain, count); }

  Status AddEntries(std::span<const uint32_t> indices) override {
    return batch_.AddEntries(dictionary_, longest_entry_, indices);
  }

  int64_t Room(int64_t bytes) const override {
    return batch_.bytes() >= bytes ? 0 : 1 + (bytes / std::max<int64_t>(longest_entry_, 1));
  }

  Result<arrow::BufferVector> FinishBatch(int64_t rows, std::span<const uint64_t> present) override {
    last_bytes_ = batch_.bytes();
    return batch_.Finish(rows, present);
  }

 private:
  Result<int64_t> AddChecked(StringList& list, Bytes& plain, int64_t count) const {
    const int64_t first = list.count();
    ARROW_RETURN_NOT_OK(list.AddPlain(plain, count));
    if (text_) ARROW_RETURN_NOT_OK(list.CheckUtf8(first));
    return list.count() - first;
  }

  bool text_;
  StringList dictionary_;
  int64_t longest_entry_ = 0;
  StringList batch_;
  int64_t last_bytes_ = 0;
};

}  // namespace

std::unique_ptr<ValueDecoder> MakeBytesDecoder(bool text) { return std::make_unique<BytesDecoder>(text); }

}  // namespace towline::parquet_format
