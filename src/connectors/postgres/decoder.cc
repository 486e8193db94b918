#include "connectors/postgres/decoder.h"

#include <arrow/array/util.h>
#include <arrow/util/bitmap_ops.h>
#include <arrow/util/key_value_metadata.h>
#include <simdutf.h>

#include <algorithm>

#include "connectors/postgres/copy_out.h"
#include "connectors/postgres/numeric.h"
#include "connectors/postgres/odd_values.h"
#include "connectors/sql/text.h"
#include "types/cast.h"

namespace towline::postgres {
namespace {

using Data = std::shared_ptr<arrow::ArrayData>;
using BufferPtr = std::shared_ptr<arrow::Buffer>;

Status Malformed() { return Failure("the server sent a malformed value"); }

// Whether the server is asked for its text, whose binary form is that text.
bool IsSentAsText(const PgType& type) {
  return type.kind == Kind::kOther || (type.kind == Kind::kNumeric && !HasOddValues(type));
}

bool HasElementsSentAsText(const PgType& type) {
  return type.kind == Kind::kArray && (type.element->kind == Kind::kArray || IsSentAsText(*type.element));
}

// Decodes the field at each cursor, and moves the cursor past it. Taking a column at a time picks the loop once, and
// no row's field waits for the length of another's.
class FieldDecoder {
 public:
  FieldDecoder(std::span<const char*> cursors, const char* limit) : cursors_(cursors), limit_(limit) {}

  Result<Data> Decode(const PgType& pg_type, const Type& type);

  // What Decode left as zero.
  const std::vector<OddValue>& odd_values() const { return odd_values_; }

 private:
  template <typename T>
  Result<BufferPtr> Allocate(size_t extra = 0) const {
    return arrow::AllocateBuffer((cursors_.size() + extra) * sizeof(T));
  }

  // Calls read(row, bytes, valid) for every row, with empty bytes for NULL. It returns false for a malformed value.
  template <typename Read>
  Status Walk(Read read) {
    const int64_t count = std::ssize(cursors_);
    ARROW_ASSIGN_OR_RAISE(validity_, arrow::AllocateBuffer((count + 63) / 64 * 8));
    auto* const words = validity_->mutable_data_as<uint64_t>();
    const char** const cursors = cursors_.data();
    const char* const limit = limit_;
    for (int64_t first = 0; first < count; first += 64) {
      const int64_t end = std::min(count, first + 64);
      uint64_t word = 0;
      for (int64_t row = first; row < end; ++row) {
        const char* const value = cursors[row] + 4;
        const auto length = LoadBig<int32_t>(cursors[row]);
        const int64_t size = std::max(length, 0);
        if (size > limit - value || !read(row, std::string_view(value, size), length >= 0)) [[unlikely]]
          return Malformed();
        cursors[row] = value + size;
        word = word >> 1 | (~static_cast<uint64_t>(length) & uint64_t{1} << 63);
      }
      words[first / 64] = arrow::bit_util::ToLittleEndian(word >> (first + 64 - end));
    }
    return Status::OK();
  }

  Data Finish(const Type& type, arrow::BufferVector buffers, arrow::ArrayDataVector children = {}) const {
    const int64_t count = std::ssize(cursors_);
    const int64_t nulls = count - arrow::internal::CountSetBits(validity_->data(), 0, count);
    buffers.insert(buffers.begin(), nulls > 0 ? validity_ : nullptr);
    return arrow::ArrayData::Make(type, count, std::move(buffers), std::move(children), nulls);
  }

  [[gnu::cold, gnu::noinline]] void SetAside(int64_t row, Kind kind, std::string_view bytes) {
    odd_values_.push_back({row, OddValueText(kind, bytes)});
  }

  // Values outside `least` to `most` are odd. The others get `epoch` added.
  template <typename T, T kLeast = std::numeric_limits<T>::min(), T kMost = std::numeric_limits<T>::max()>
  Result<Data> Fixed(Kind kind, const Type& type, T epoch = 0) {
    ARROW_ASSIGN_OR_RAISE(const BufferPtr values, Allocate<T>());
    ARROW_RETURN_NOT_OK(
        Walk([=, this, out = values->mutable_data_as<T>()](int64_t row, std::string_view bytes, bool valid) {
          const T mask = -static_cast<T>(valid);
          if (bytes.size() != (sizeof(T) & mask)) return false;
          T value = LoadBig<T>(bytes.begin()) & mask;
          if (value < kLeast || value > kMost) [[unlikely]] {
            SetAside(row, kind, bytes);
            value = 0;
          }
          out[row] = value + epoch;
          return true;
        }));
    return Finish(type, {values});
  }

  template <typename T>
  Result<Data> Decimals(const Type& type) {
    ARROW_ASSIGN_OR_RAISE(const BufferPtr values, Allocate<T>());
    const int precision = static_cast<const arrow::DecimalType&>(*type).precision();
    const int scale = static_cast<const arrow::DecimalType&>(*type).scale();
    ARROW_RETURN_NOT_OK(
        Walk([=, this, out = values->mutable_data_as<T>()](int64_t row, std::string_view bytes, bool valid) {
          out[row] = 0;
          if (!valid) return true;
          std::optional<T> value;
          if constexpr (sizeof(T) == sizeof(int64_t)) {
            value = DecodeSmallNumeric(bytes, precision, scale);
          } else {
            value = DecodeNumeric(bytes, precision, scale);
          }
          if (value) [[likely]] {
            out[row] = *value;
            return true;
          }
          const bool special = bytes.size() == kNumericHeaderBytes && (bytes[4] & 0x80) != 0;
          if (special) SetAside(row, Kind::kNumeric, bytes);
          return special;
        }));
    return Finish(type, {values});
  }

  Result<Data> Booleans(const Type& type);
  Result<Data> Uuids(const Type& type);
  Result<Data> Amounts(const Type& type);
  Result<Data> Strings(const Type& type, int skipped_bytes);
  Result<Data> Lists(const PgType& element, const Type& type);

  std::span<const char*> cursors_;
  const char* limit_;
  BufferPtr validity_;
  std::vector<OddValue> odd_values_;
};

Result<Data> FieldDecoder::Decode(const PgType& pg_type, const Type& type) {
  using Days = std::numeric_limits<int32_t>;
  using Micros = std::numeric_limits<int64_t>;
  const Kind kind = pg_type.kind;
  if (kind == Kind::kMoney) return Amounts(type);
  switch (type->id()) {
    case arrow::Type::BOOL:
      return Booleans(type);
    case arrow::Type::INT16:
      return Fixed<int16_t>(kind, type);
    case arrow::Type::INT32:
    case arrow::Type::UINT32:
    case arrow::Type::FLOAT:
      return Fixed<int32_t>(kind, type);
    case arrow::Type::INT64:
    case arrow::Type::DOUBLE:
      return Fixed<int64_t>(kind, type);
    case arrow::Type::DATE32:
      return Fixed<int32_t, Days::min() + 1, Days::max() - kEpochDays>(kind, type, kEpochDays);
    case arrow::Type::TIME64:
      return Fixed<int64_t, 0, kDayMicros - 1>(kind, type);
    case arrow::Type::TIMESTAMP:
      return Fixed<int64_t, Micros::min() + 1, kLastArrowTimestamp>(kind, type, kEpochMicros);
    case arrow::Type::DECIMAL64:
      return Decimals<int64_t>(type);
    case arrow::Type::DECIMAL128:
      return Decimals<Int128>(type);
    case arrow::Type::LIST:
      return Lists(*pg_type.element, type);
    default:
      return kind == Kind::kUuid ? Uuids(type) : Strings(type, kind == Kind::kJsonb ? 1 : 0);  // jsonb's version.
  }
}

Result<Data> FieldDecoder::Booleans(const Type& type) {
  ARROW_ASSIGN_OR_RAISE(const BufferPtr values, arrow::AllocateEmptyBitmap(std::ssize(cursors_)));
  ARROW_RETURN_NOT_OK(Walk([out = values->mutable_data()](int64_t row, std::string_view bytes, bool valid) {
    out[row / 8] |= (*bytes.begin() & static_cast<int>(valid)) << row % 8;
    return bytes.size() == static_cast<size_t>(valid);
  }));
  return Finish(type, {values});
}

Result<Data> FieldDecoder::Uuids(const Type& type) {
  ARROW_ASSIGN_OR_RAISE(const BufferPtr values, Allocate<UInt128>());
  ARROW_RETURN_NOT_OK(Walk([out = values->mutable_data_as<UInt128>()](int64_t row, std::string_view bytes, bool valid) {
    out[row] = 0;
    if (valid) std::memcpy(&out[row], bytes.begin(), sizeof(UInt128));
    return !valid || bytes.size() == sizeof(UInt128);
  }));
  return Finish(type, {values});
}

// The server's own text for money depends on lc_monetary.
Result<Data> FieldDecoder::Amounts(const Type& type) {
  ARROW_ASSIGN_OR_RAISE(const Data cents, Fixed<int64_t>(Kind::kMoney, arrow::int64()));
  ARROW_ASSIGN_OR_RAISE(const BufferPtr wide, Allocate<Int128>());
  std::copy_n(cents->GetValues<int64_t>(1), cursors_.size(), wide->mutable_data_as<Int128>());
  ARROW_ASSIGN_OR_RAISE(const Column text, CastExact(arrow::MakeArray(Finish(DecimalType(19, 2), {wide})), type));
  return text->data();
}

template <size_t kStep>
void GatherStrings(std::span<const char* const> ends, const int32_t* offsets, char* out) {
  for (size_t row = 0; row < ends.size(); ++row) {
    const size_t size = offsets[row + 1] - offsets[row];
    if (size <= kStep) [[likely]] {
      std::memcpy(out + offsets[row], ends[row] - size, kStep);  // Both sides have padding.
    } else {
      std::memcpy(out + offsets[row], ends[row] - size, size);
    }
  }
}

Result<Data> FieldDecoder::Strings(const Type& type, int skipped_bytes) {
  ARROW_ASSIGN_OR_RAISE(const BufferPtr offsets, Allocate<int32_t>(1));
  auto* const ends = offsets->mutable_data_as<int32_t>() + 1;
  ends[-1] = 0;
  int64_t total = 0;
  ARROW_RETURN_NOT_OK(Walk([&total, ends, skipped_bytes](int64_t row, std::string_view bytes, bool) {
    total += std::max<int64_t>(std::ssize(bytes) - skipped_bytes, 0);
    ends[row] = static_cast<int32_t>(total);
    return true;
  }));
  if (total > std::numeric_limits<int32_t>::max()) return Malformed();
  ARROW_ASSIGN_OR_RAISE(const BufferPtr bytes, arrow::AllocateBuffer(total + RowBlock::kPaddingBytes));
  char* const text = bytes->mutable_data_as<char>();
  const bool short_values = total <= 4 * std::ssize(cursors_);
  (short_values ? GatherStrings<16> : GatherStrings<RowBlock::kPaddingBytes>)(cursors_, ends - 1, text);
  if (type->id() != arrow::Type::BINARY && !simdutf::validate_utf8(text, total)) {
    return BadData("the server holds text that is not valid in its encoding");
  }
  return Finish(type, {offsets, arrow::SliceBuffer(bytes, 0, total)});
}

// An array is its count of dimensions, flags and its element's type, then each dimension's length and lower bound,
// then the elements, each like a field.
Result<Data> FieldDecoder::Lists(const PgType& element, const Type& type) {
  constexpr int kEmptyBytes = 12;
  constexpr int kHeaderBytes = 20;
  ARROW_ASSIGN_OR_RAISE(const BufferPtr offsets, Allocate<int32_t>(1));
  auto* const ends = offsets->mutable_data_as<int32_t>() + 1;
  ends[-1] = 0;
  std::vector<const char*> elements;
  ARROW_RETURN_NOT_OK(Walk([&](int64_t row, std::string_view bytes, bool) {
    if (bytes.size() > kEmptyBytes) {
      if (LoadBig<int32_t>(bytes.begin()) != 1 || LoadBig<int32_t>(bytes.begin() + 16) != 1) {
        odd_values_.push_back({row, "an array that has many dimensions or does not start at 1"});
      } else {
        const char* next = bytes.begin() + kHeaderBytes;
        for (; next < bytes.end(); next += int64_t{4} + std::max(LoadBig<int32_t>(next), 0)) elements.push_back(next);
        if (next != bytes.end()) return false;
      }
    }
    ends[row] = static_cast<int32_t>(elements.size());
    return true;
  }));
  FieldDecoder inner(elements, limit_);
  ARROW_ASSIGN_OR_RAISE(Data values, inner.Decode(element, type->field(0)->type()));
  if (odd_values_.empty()) odd_values_ = inner.odd_values_;
  return Finish(type, {offsets}, {std::move(values)});
}

Result<Column> DecodeColumn(const ReadColumn& column, const Type& type, FieldDecoder fields) {
  ARROW_ASSIGN_OR_RAISE(const Data data, fields.Decode(column.type, type));
  if (!column.nullable && data->null_count > 0) return BadData("it is declared NOT NULL, but the server sent a NULL");
  Column values = arrow::MakeArray(data);
  if (column.as_text && type->id() != arrow::Type::STRING) return RenderWithOddValues(values, fields.odd_values());
  if (fields.odd_values().empty()) return values;
  return MakeError(Fault::kWidened, fmt::format("{} can only be copied as text; use --type {}=text",
                                                fields.odd_values().front().text, column.name));
}

}  // namespace

std::string ReadColumn::Selection() const {
  std::string quoted = sql::QuoteName(name);
  if (type.kind == Kind::kOther || (type.kind == Kind::kArray && as_text)) {
    // A cast to text may differ from the type's own text, and IS NULL looks inside a composite.
    return fmt::format("CASE WHEN pg_catalog.num_nulls({0}) = 0 THEN pg_catalog.concat({0}) END", quoted);
  }
  if (IsSentAsText(type)) return quoted + "::text";
  return HasElementsSentAsText(type) ? quoted + "::text[]" : quoted;
}

Decoder::Decoder(std::vector<ReadColumn> columns) : columns_(std::move(columns)) {
  arrow::FieldVector fields;
  for (const ReadColumn& column : columns_) {
    // Rendering here spares the server, and does not depend on its time zone.
    value_types_.push_back(column.type.kind == Kind::kArray ? column.arrow_type() : ArrowTypeOf(column.type));
    fields.push_back(arrow::field(column.name, column.arrow_type(), column.nullable,
                                  arrow::key_value_metadata({kTypeKey}, {column.type.name})));
  }
  schema_ = arrow::schema(std::move(fields));
}

Result<Rows> Decoder::Decode(std::span<const std::string_view> rows) const {
  std::vector<const char*> cursors(rows.size());
  std::ranges::transform(rows, cursors.begin(), [](std::string_view row) { return row.begin() + sizeof(int16_t); });
  arrow::ArrayVector arrays;
  for (size_t i = 0; i < columns_.size(); ++i) {
    Result<Column> array = DecodeColumn(columns_[i], value_types_[i], FieldDecoder(cursors, rows.back().end()));
    if (!array.ok()) return At("column " + columns_[i].name, array.status());
    arrays.push_back(*std::move(array));
  }
  if (!std::ranges::equal(cursors, rows, {}, {}, [](std::string_view row) { return row.end(); })) return Malformed();
  return arrow::RecordBatch::Make(schema_, std::ssize(rows), std::move(arrays));
}

}  // namespace towline::postgres
