#include <arrow/extension_type.h>
#include <arrow/type_traits.h>
#include <arrow/util/decimal.h>

#include <algorithm>
#include <limits>

#include "formats/parquet/kernels.h"
#include "formats/parquet/read/int96.h"
#include "formats/parquet/read/value_decoder.h"

namespace towline::parquet_format {
namespace {

FixedLayout Unchanged(Type type, int width) {
  return {std::move(type), width, width, [width](const uint8_t* stored, int64_t count, uint8_t* out) {
            std::memcpy(out, stored, count * width);
            return Status::OK();
          }};
}

Status OutOfRange(const Type& type) { return Failure("a value does not fit its type, {}", type->ToString()); }

// INT32 or INT64 as 64 bits, all from `least` to `most`.
FixedLayout Int64Within(const Type& type, int stored_width, int64_t least, int64_t most) {
  return {type, stored_width, 8, [=](const uint8_t* stored, int64_t count, uint8_t* out) {
            const std::span values(reinterpret_cast<int64_t*>(out), count);
            if (stored_width == 8) {
              std::memcpy(out, stored, values.size_bytes());
            } else {
              for (int64_t i = 0; i < count; ++i) values[i] = LoadAs<int32_t>(stored + (i * 4));
            }
            const Bounds<int64_t> bounds = FindBounds(values);
            return bounds.min >= least && bounds.max <= most ? Status::OK() : OutOfRange(type);
          }};
}

// Big-endian two's complement of 1 to 16 bytes, as decimal64 or decimal128.
template <typename Value>
FixedLayout BigEndianDecimal(const Type& type, int stored_width, __int128 most) {
  return {type, stored_width, sizeof(Value), [=](const uint8_t* stored, int64_t count, uint8_t* out) {
            const int width = stored_width;
            const __int128 limit = most;
            bool fits = true;
            const auto put = [&](int64_t i, __int128 value) {
              fits &= value >= -limit && value <= limit;
              StoreAs(out + (i * sizeof(Value)), static_cast<Value>(value));
            };
            // Words are loaded whole, so the last few values, which have no bytes to spare, go one byte at a time.
            const int64_t whole = width >= 8 ? count : std::max<int64_t>(count - 8, 0);
            const int spare_bits = 8 * (width <= 8 ? 8 - width : 16 - width);
            for (int64_t i = 0; i < whole; ++i) {
              const uint8_t* bytes = stored + (i * width);
              const int64_t high = std::byteswap(LoadAs<int64_t>(bytes)) >> spare_bits;
              put(i, width <= 8 ? high : (__int128{high} << 64) | std::byteswap(LoadAs<uint64_t>(bytes + width - 8)));
            }
            for (int64_t i = whole; i < count; ++i) {
              int64_t value = (stored[i * width] & 0x80) != 0 ? -1 : 0;
              for (int byte = 0; byte < width; ++byte) value = (value << 8) | stored[(i * width) + byte];
              put(i, value);
            }
            return fits ? Status::OK() : OutOfRange(type);
          }};
}

std::optional<FixedLayout> DecimalLayout(const parquet::ColumnDescriptor& column, const arrow::DecimalType& decimal) {
  if (decimal.precision() > arrow::Decimal128Type::kMaxPrecision) return std::nullopt;
  const Type type = DecimalType(decimal.precision(), decimal.scale());
  const bool narrow = type->id() == arrow::Type::DECIMAL64;
  __int128 most = 0;
  for (int digit = 0; digit < decimal.precision(); ++digit) most = (most * 10) + 9;
  if (column.physical_type() == parquet::Type::FIXED_LEN_BYTE_ARRAY) {
    if (column.type_length() > 16) return std::nullopt;
    return narrow ? BigEndianDecimal<int64_t>(type, column.type_length(), most)
                  : BigEndianDecimal<__int128>(type, column.type_length(), most);
  }
  if (column.physical_type() == parquet::Type::BYTE_ARRAY || !narrow) return std::nullopt;
  const auto limit = static_cast<int64_t>(most);
  return Int64Within(type, parquet::GetTypeByteSize(column.physical_type()), -limit, limit);
}

FixedLayout Int96Layout(const Type& type) {
  const arrow::TimeUnit::type unit = static_cast<const arrow::TimestampType&>(*type).unit();
  return {type, sizeof(parquet::Int96), 8, [unit](const uint8_t* stored, int64_t count, uint8_t* out) {
            for (int64_t i = 0; i < count; ++i) {
              const std::optional<int64_t> time = Int96ToUnit(LoadAs<parquet::Int96>(stored + (i * 12)), unit);
              if (!time) {
                return MakeError(Fault::kWidened,
                                 "an INT96 timestamp does not fit microseconds; write to a target that can be "
                                 "started again, or leave the column out with --select");
              }
              StoreAs(out + (i * 8), *time);
            }
            return Status::OK();
          }};
}

// Months, days and milliseconds, each unsigned.
FixedLayout IntervalLayout(const Type& type) {
  return {type, 12, 16, [type](const uint8_t* stored, int64_t count, uint8_t* out) {
            for (int64_t i = 0; i < count; ++i, stored += 12, out += 16) {
              const arrow::MonthDayNanoIntervalType::MonthDayNanos value{
                  LoadAs<int32_t>(stored), LoadAs<int32_t>(stored + 4),
                  LoadAs<uint32_t>(stored + 8) * int64_t{1000000}};
              if (value.months < 0 || value.days < 0) return OutOfRange(type);
              StoreAs(out, value);
            }
            return Status::OK();
          }};
}

}  // namespace

std::optional<FixedLayout> FixedLayoutOf(const parquet::ColumnDescriptor& column, const Type& file_type) {
  const parquet::Type::type physical = column.physical_type();
  const arrow::Type::type id = file_type->id();
  if (arrow::is_decimal(id)) return DecimalLayout(column, static_cast<const arrow::DecimalType&>(*file_type));
  if (physical == parquet::Type::BYTE_ARRAY) return std::nullopt;
  if (physical == parquet::Type::FIXED_LEN_BYTE_ARRAY) {
    if (id == arrow::Type::INTERVAL_MONTH_DAY_NANO) return IntervalLayout(file_type);
    if (file_type->storage_id() != arrow::Type::FIXED_SIZE_BINARY) return std::nullopt;
    return Unchanged(file_type, column.type_length());
  }
  if (physical == parquet::Type::INT96) {
    return id == arrow::Type::TIMESTAMP ? std::optional(Int96Layout(file_type)) : std::nullopt;
  }
  if (id == arrow::Type::BOOL) return Unchanged(file_type, 1);
  if (!arrow::is_primitive(id)) return std::nullopt;

  const int width = parquet::GetTypeByteSize(physical);
  // Narrow integers are stored as INT32, and the cast that follows checks their range.
  if (arrow::is_integer(id) && file_type->byte_width() < 4) return Unchanged(arrow::int32(), width);
  if (file_type->byte_width() != width) return std::nullopt;
  if (id == arrow::Type::TIME64) {
    // DuckDB writes 24:00:00 too.
    const bool nano = static_cast<const arrow::Time64Type&>(*file_type).unit() == arrow::TimeUnit::NANO;
    return Int64Within(file_type, width, 0, nano ? parquet::kNanosecondsPerDay : parquet::kMicrosecondsPerDay);
  }
  if (id == arrow::Type::TIME32) return std::nullopt;
  return Unchanged(file_type, width);
}

}  // namespace towline::parquet_format
