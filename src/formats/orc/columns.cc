#include "formats/orc/columns.h"

#include <arrow/buffer_builder.h>
#include <arrow/util/bitmap_generate.h>

#include <cstring>
#include <limits>

#include "types/parse_time.h"

namespace towline::orc_format {
namespace {

using Data = std::shared_ptr<arrow::ArrayData>;

template <typename Byte>
Result<std::shared_ptr<arrow::Buffer>> BitsOf(const Byte* flags, int64_t count) {
  ARROW_ASSIGN_OR_RAISE(auto bits, arrow::AllocateBitmap(count));
  arrow::internal::GenerateBitsUnrolled(bits->mutable_data(), 0, count, [&] { return *flags++ != 0; });
  return bits;
}

class Converter {
 public:
  Converter(const orc::ColumnVectorBatch& vector, const Type& type)
      : vector_(vector),
        rows_(static_cast<int64_t>(vector.numElements)),
        data_(arrow::ArrayData::Make(type, rows_, {nullptr})) {}

  Result<Data> Convert() {
    if (vector_.hasNulls) {
      ARROW_ASSIGN_OR_RAISE(data_->buffers[0], BitsOf(vector_.notNull.data(), rows_));
      data_->null_count = arrow::kUnknownNullCount;
    }
    ARROW_RETURN_NOT_OK(AddValues());
    return data_;
  }

 private:
  template <typename Vector>
  const Vector& As() const {
    return dynamic_cast<const Vector&>(vector_);
  }

  bool IsValid(int64_t row) const { return !vector_.hasNulls || vector_.notNull.data()[row] != 0; }

  template <typename T, typename Value>
  Status AddBuffer(int64_t count, Value value) {
    ARROW_ASSIGN_OR_RAISE(data_->buffers.emplace_back(), arrow::AllocateBuffer(count * sizeof(T)));
    T* out = data_->buffers.back()->mutable_data_as<T>();
    for (int64_t row = 0; row < count; ++row) out[row] = value(row);
    return Status::OK();
  }

  template <typename T, typename From>
  Status AddNumbers(const From* from) {
    return AddBuffer<T>(rows_, [&](int64_t row) { return IsValid(row) ? static_cast<T>(from[row]) : T{}; });
  }

  Status AddValues() {
    switch (data_->type->id()) {
      case arrow::Type::BOOL:
        return BitsOf(As<orc::ByteVectorBatch>().data.data(), rows_).Value(&data_->buffers.emplace_back());
      case arrow::Type::INT8:
        return AddNumbers<int8_t>(As<orc::ByteVectorBatch>().data.data());
      case arrow::Type::INT16:
        return AddNumbers<int16_t>(As<orc::ShortVectorBatch>().data.data());
      case arrow::Type::INT32:
        return AddNumbers<int32_t>(As<orc::IntVectorBatch>().data.data());
      case arrow::Type::INT64:
        return AddNumbers<int64_t>(As<orc::LongVectorBatch>().data.data());
      case arrow::Type::DATE32:
        return AddNumbers<int32_t>(As<orc::LongVectorBatch>().data.data());
      case arrow::Type::FLOAT:
        return AddNumbers<float>(As<orc::FloatVectorBatch>().data.data());
      case arrow::Type::DOUBLE:
        return AddNumbers<double>(As<orc::DoubleVectorBatch>().data.data());
      case arrow::Type::DECIMAL64:
        return AddNumbers<int64_t>(As<orc::Decimal64VectorBatch>().values.data());
      case arrow::Type::DECIMAL128:
        return AddBuffer<__int128>(rows_, [&, from = As<orc::Decimal128VectorBatch>().values.data()](int64_t row) {
          return IsValid(row) ? __int128{from[row].getHighBits()} << 64 | from[row].getLowBits() : 0;
        });
      case arrow::Type::TIMESTAMP:
        return AddTimestamps();
      case arrow::Type::LIST:
        ARROW_RETURN_NOT_OK(AddOffsets(As<orc::ListVectorBatch>().offsets.data()));
        return AddChild(*data_, *As<orc::ListVectorBatch>().elements);
      case arrow::Type::MAP:
        return AddMap();
      case arrow::Type::STRUCT:
        for (const orc::ColumnVectorBatch* field : As<orc::StructVectorBatch>().fields) {
          ARROW_RETURN_NOT_OK(AddChild(*data_, *field));
        }
        return Status::OK();
      default:
        return AddStrings();
    }
  }

  static Status AddChild(arrow::ArrayData& parent, const orc::ColumnVectorBatch& child) {
    const Type& type = parent.type->field(static_cast<int>(parent.child_data.size()))->type();
    return ToArrow(child, type).Value(&parent.child_data.emplace_back());
  }

  Status AddOffsets(const int64_t* offsets) {
    if (rows_ > 0 && !std::in_range<int32_t>(offsets[rows_])) return BadData("its lists are too long");
    return AddBuffer<int32_t>(rows_ + 1, [&](int64_t row) { return row == 0 ? 0 : offsets[row]; });
  }

  Status AddMap() {
    const auto& map = As<orc::MapVectorBatch>();
    ARROW_RETURN_NOT_OK(AddOffsets(map.offsets.data()));
    const Data entries = arrow::ArrayData::Make(data_->type->field(0)->type(), map.keys->numElements, {nullptr});
    data_->child_data = {entries};
    ARROW_RETURN_NOT_OK(AddChild(*entries, *map.keys));
    if (entries->child_data[0]->GetNullCount() > 0) return BadData("a map has a NULL key");
    return AddChild(*entries, *map.elements);
  }

  Status AddStrings() {
    const auto& strings = As<orc::StringVectorBatch>();
    const int64_t* const sizes = strings.length.data();
    int64_t total = 0;
    ARROW_RETURN_NOT_OK(AddBuffer<int32_t>(
        rows_ + 1, [&](int64_t row) { return total += row > 0 && IsValid(row - 1) ? sizes[row - 1] : 0; }));
    if (!std::in_range<int32_t>(total)) return BadData("its values are too large");
    ARROW_ASSIGN_OR_RAISE(data_->buffers.emplace_back(), arrow::AllocateBuffer(total));
    char* out = data_->buffers.back()->mutable_data_as<char>();
    char* const* const starts = strings.data.data();
    for (int64_t row = 0; row < rows_; ++row) {
      if (IsValid(row)) out = std::copy_n(starts[row], sizes[row], out);
    }
    return Status::OK();
  }

  Status AddTimestamps() {
    const auto& times = As<orc::TimestampVectorBatch>();
    const bool nano = static_cast<const arrow::TimestampType&>(*data_->type).unit() == arrow::TimeUnit::NANO;
    const int64_t nanos_per_tick = nano ? 1 : 1000;
    bool too_fine = false;
    bool too_far = false;
    ARROW_RETURN_NOT_OK(AddBuffer<int64_t>(rows_, [&](int64_t row) -> int64_t {
      if (!IsValid(row)) return 0;
      const int64_t nanos = times.nanoseconds.data()[row];
      const __int128 ticks =
          __int128{times.data.data()[row]} * (kNanosPerSecond / nanos_per_tick) + nanos / nanos_per_tick;
      too_fine |= nanos % nanos_per_tick != 0;
      too_far |= ticks != static_cast<int64_t>(ticks);
      return static_cast<int64_t>(ticks);
    }));
    if (too_fine) return MakeError(Fault::kWidened, "a timestamp has nanoseconds");
    if (!too_far) return Status::OK();
    return BadData(
        "its timestamps have nanoseconds and also years outside 1677 to 2262, which no one type holds; "
        "leave it out with --select");
  }

  const orc::ColumnVectorBatch& vector_;
  int64_t rows_;
  Data data_;
};

}  // namespace

Result<Type> ArrowTypeOf(const orc::Type& type, arrow::TimeUnit::type unit) {
  arrow::FieldVector fields;
  for (uint64_t i = 0; i < type.getSubtypeCount(); ++i) {
    ARROW_ASSIGN_OR_RAISE(const Type inner, ArrowTypeOf(*type.getSubtype(i), unit));
    fields.push_back(arrow::field(type.getKind() == orc::STRUCT ? type.getFieldName(i) : "", inner));
  }
  switch (type.getKind()) {
    case orc::BOOLEAN:
      return arrow::boolean();
    case orc::BYTE:
      return arrow::int8();
    case orc::SHORT:
      return arrow::int16();
    case orc::INT:
      return arrow::int32();
    case orc::LONG:
      return arrow::int64();
    case orc::FLOAT:
      return arrow::float32();
    case orc::DOUBLE:
      return arrow::float64();
    case orc::STRING:
    case orc::VARCHAR:
    case orc::CHAR:
      return arrow::utf8();
    case orc::DATE:
      return arrow::date32();
    case orc::TIMESTAMP:
      return arrow::timestamp(unit);
    case orc::TIMESTAMP_INSTANT:
      return arrow::timestamp(unit, "UTC");
    case orc::DECIMAL:
      if (type.getPrecision() == 0)
        return BadData("Hive 0.11 wrote this decimal without a scale; leave it out with --select");
      if (type.getPrecision() > 38 || type.getScale() > type.getPrecision())
        return BadData("its decimal type is damaged");
      return DecimalType(static_cast<int>(type.getPrecision()), static_cast<int>(type.getScale()));
    case orc::LIST:
      return arrow::list(fields.at(0)->type());
    case orc::MAP:
      return arrow::map(fields.at(0)->type(), fields.at(1)->type());
    case orc::STRUCT:
      return arrow::struct_(fields);
    case orc::UNION:
      return BadData("ORC's unions cannot be read; leave it out with --select");
    default:
      return arrow::binary();
  }
}

Result<Data> ToArrow(const orc::ColumnVectorBatch& vector, const Type& type) {
  return Converter(vector, type).Convert();
}

}  // namespace towline::orc_format
