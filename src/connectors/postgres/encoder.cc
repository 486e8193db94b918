#include "connectors/postgres/encoder.h"

#include <arrow/util/bit_util.h>

#include <algorithm>

#include "connectors/postgres/array_text.h"
#include "connectors/postgres/conform.h"
#include "connectors/postgres/numeric.h"
#include "types/render.h"

namespace towline::postgres {
namespace {

constexpr int kLengthBytes = 4;
constexpr int kArrayHeaderBytes = 20;
constexpr size_t kShortTextBytes = 48;

// Writes the fields of one conformed column.
class FieldWriter {
 public:
  FieldWriter(const arrow::ArrayData& data, const PgType& type)
      : validity_(data.GetNullCount() > 0 ? data.buffers[0]->data() : nullptr),
        values_(data.GetValues<char>(1, 0)),
        offset_(data.offset) {
    int64_t value_bytes = 16;
    switch (data.type->id()) {
      case arrow::Type::BOOL:
        form_ = Form::kBit;
        break;
      case arrow::Type::INT16:
        form_ = Form::kTwoBytes;
        break;
      case arrow::Type::DATE32:
        epoch_ = kEpochDays;
        [[fallthrough]];
      case arrow::Type::INT32:
      case arrow::Type::UINT32:
      case arrow::Type::FLOAT:
        form_ = Form::kFourBytes;
        break;
      case arrow::Type::TIMESTAMP:
        epoch_ = kEpochMicros;
        [[fallthrough]];
      case arrow::Type::INT64:
      case arrow::Type::DOUBLE:
      case arrow::Type::TIME64:
        form_ = Form::kEightBytes;
        break;
      case arrow::Type::DECIMAL64:
      case arrow::Type::DECIMAL128:
        form_ = data.type->id() == arrow::Type::DECIMAL64 ? Form::kDecimal64 : Form::kDecimal128;
        scale_ = static_cast<const arrow::DecimalType&>(*data.type).scale();
        value_bytes = kMostNumericBytes;
        break;
      case arrow::Type::LIST:
        form_ = Form::kArray;
        element_.emplace_back(*data.child_data[0], *type.element);
        element_oid_ = type.element->declared;
        value_bytes = kArrayHeaderBytes;
        most_bytes_ = element_[0].most_bytes_;
        break;
      case arrow::Type::EXTENSION:
        form_ = Form::kUuid;
        break;
      default:
        form_ = type.kind == Kind::kJsonb ? Form::kJsonb : Form::kBytes;
        value_bytes = 1;
        if (data.length == 0) break;
        bytes_ = data.GetValues<char>(2, 0);
        bytes_end_ = At<int32_t>(offset_ + data.length);
        most_bytes_ = bytes_end_ - At<int32_t>(offset_);
    }
    most_bytes_ += data.length * (kLengthBytes + value_bytes);
  }

  int64_t most_bytes() const { return most_bytes_; }

  // May write up to kShortTextBytes past the end that it returns.
  [[gnu::always_inline]] char* Write(int64_t row, char* out) const {
    const int64_t i = offset_ + row;
    if (validity_ != nullptr && !arrow::bit_util::GetBit(validity_, i)) return StoreBig<int32_t>(out, -1);
    char* const value = out + kLengthBytes;
    char* end = nullptr;
    switch (form_) {
      case Form::kBit:
        end = StoreBig<uint8_t>(value, arrow::bit_util::GetBit(reinterpret_cast<const uint8_t*>(values_), i) ? 1 : 0);
        break;
      case Form::kTwoBytes:
        end = StoreBig(value, At<int16_t>(i));
        break;
      case Form::kFourBytes:
        end = StoreBig(value, static_cast<int32_t>(At<int32_t>(i) - epoch_));
        break;
      case Form::kEightBytes:
        end = StoreBig(value, At<int64_t>(i) - epoch_);
        break;
      case Form::kDecimal64: {
        const auto number = At<int64_t>(i);
        const uint64_t magnitude = std::abs(number);
        end = magnitude < kShortNumericBound ? EncodeShortNumeric(magnitude, number < 0, scale_, value)
                                             : WriteWideDecimal(number, value);
        break;
      }
      case Form::kDecimal128:
        end = WriteWideDecimal(At<Int128>(i), value);
        break;
      case Form::kUuid:
        end = std::copy_n(values_ + 16 * i, 16, value);
        break;
      case Form::kBytes:
        end = WriteBytes(i, value);
        break;
      case Form::kJsonb:
        end = WriteBytes(i, StoreBig<uint8_t>(value, 1));  // The version of its binary form.
        break;
      case Form::kArray:
        end = WriteArray(i, value);
        break;
    }
    StoreBig(out, static_cast<int32_t>(end - value));
    return end;
  }

 private:
  enum class Form { kBit, kTwoBytes, kFourBytes, kEightBytes, kDecimal64, kDecimal128, kUuid, kBytes, kJsonb, kArray };

  template <typename T>
  T At(int64_t i) const {
    T value;
    std::memcpy(&value, values_ + i * sizeof(T), sizeof(T));
    return value;
  }

  char* WriteBytes(int64_t i, char* out) const {
    const int64_t begin = At<int32_t>(i);
    const size_t size = At<int32_t>(i + 1) - begin;
    if (size <= kShortTextBytes && begin + kShortTextBytes <= bytes_end_) [[likely]] {
      std::memcpy(out, bytes_ + begin, kShortTextBytes);
      return out + size;
    }
    return std::copy_n(bytes_ + begin, size, out);
  }

  [[gnu::noinline]] char* WriteWideDecimal(Int128 number, char* out) const {
    const UInt128 magnitude = number < 0 ? -static_cast<UInt128>(number) : number;
    if (magnitude >> 64 == 0) return EncodeNumeric<uint64_t>(magnitude, number < 0, scale_, out);
    return EncodeNumeric(magnitude, number < 0, scale_, out);
  }

  // One dimension from 1. The server finds out for itself whether there are NULLs.
  [[gnu::noinline]] char* WriteArray(int64_t i, char* out) const {
    const auto begin = At<int32_t>(i);
    const auto end = At<int32_t>(i + 1);
    out = StoreBig(StoreBig(StoreBig(out, end > begin ? 1 : 0), 0), element_oid_);
    if (end > begin) out = StoreBig(StoreBig(out, end - begin), 1);
    for (int32_t row = begin; row < end; ++row) out = element_[0].Write(row, out);
    return out;
  }

  Form form_ = Form::kBytes;
  int scale_ = 0;
  const uint8_t* validity_;
  const char* values_;
  int64_t offset_;
  int64_t epoch_ = 0;
  const char* bytes_ = nullptr;
  size_t bytes_end_ = 0;
  int64_t most_bytes_ = 0;
  Oid element_oid_ = 0;
  std::vector<FieldWriter> element_;
};

// What follows a backslash to stand for a byte in text COPY; 0 for a byte that stands for itself.
constexpr auto kTextEscapes = [] {
  std::array<char, 256> escapes{};
  escapes['\\'] = '\\';
  escapes['\t'] = 't';
  escapes['\n'] = 'n';
  escapes['\r'] = 'r';
  return escapes;
}();

char* WriteEscaped(std::string_view text, char* out) {
  for (const char c : text) {
    const char escape = kTextEscapes[static_cast<unsigned char>(c)];
    if (escape != 0) [[unlikely]]
      *out++ = '\\';
    *out++ = escape != 0 ? escape : c;
  }
  return out;
}

}  // namespace

bool LoadsAsBinary(const std::vector<LoadColumn>& columns, const arrow::Schema& schema) {
  return std::ranges::all_of(columns, [&](const LoadColumn& column) {
    return ConformsToBinary(schema.field(column.position)->type(), column.type);
  });
}

Result<std::string_view> Encoder::Encode(const arrow::RecordBatch& batch) {
  arrow::ArrayVector arrays;
  for (const LoadColumn& column : columns_) {
    Result<Column> array = Conform(batch.column(column.position), column.type);
    if (!array.ok()) return At(fmt::format("column {} ({})", column.name, column.type.name), array.status());
    arrays.push_back(*std::move(array));
  }
  return binary_ ? EncodeBinary(arrays, batch.num_rows()) : EncodeText(arrays, batch.num_rows());
}

Result<char*> Encoder::Reserve(int64_t bytes) {
  if (buffer_ == nullptr || buffer_->size() < bytes) {
    buffer_.reset();
    ARROW_ASSIGN_OR_RAISE(buffer_, arrow::AllocateBuffer(bytes + kBatchBytes));
  }
  return buffer_->mutable_data_as<char>();
}

Result<std::string_view> Encoder::EncodeBinary(const arrow::ArrayVector& arrays, int64_t rows) {
  std::vector<FieldWriter> writers;
  int64_t most_bytes = rows * sizeof(int16_t) + kShortTextBytes;
  for (size_t i = 0; i < arrays.size(); ++i) {
    most_bytes += writers.emplace_back(*arrays[i]->data(), columns_[i].type).most_bytes();
  }
  ARROW_ASSIGN_OR_RAISE(char* const start, Reserve(most_bytes));
  char* out = start;
  for (int64_t row = 0; row < rows; ++row) {
    out = StoreBig(out, static_cast<int16_t>(writers.size()));
    for (const FieldWriter& writer : writers) out = writer.Write(row, out);
  }
  return std::string_view(start, out);
}

Result<std::string_view> Encoder::EncodeText(const arrow::ArrayVector& arrays, int64_t rows) {
  constexpr std::string_view kNull = "\\N";
  std::vector<std::shared_ptr<arrow::StringArray>> texts;
  int64_t most_bytes = 0;
  for (size_t i = 0; i < arrays.size(); ++i) {
    Column array = arrays[i];
    if (array->type_id() == arrow::Type::LIST) {
      ARROW_ASSIGN_OR_RAISE(array,
                            RenderArrays(static_cast<arrow::ListArray&>(*array), columns_[i].type.element->delimiter));
    }
    ARROW_ASSIGN_OR_RAISE(texts.emplace_back(), RenderColumn(array));
    most_bytes += int64_t{2} * texts.back()->total_values_length() + rows * (kNull.size() + 1);
  }
  ARROW_ASSIGN_OR_RAISE(char* const start, Reserve(most_bytes));
  char* out = start;
  for (int64_t row = 0; row < rows; ++row) {
    for (const auto& text : texts) {
      out = text->IsNull(row) ? std::ranges::copy(kNull, out).out : WriteEscaped(text->GetView(row), out);
      *out++ = '\t';
    }
    out[-1] = '\n';
  }
  return std::string_view(start, out);
}

}  // namespace towline::postgres
