#include "formats/parquet/stored_types.h"

#include <arrow/util/key_value_metadata.h>

#include <algorithm>

#include "types/canonical.h"

namespace towline::parquet_format {
namespace {

using FieldPointer = std::shared_ptr<arrow::Field>;

constexpr const char* kIntervalMark = "towline.parquet.interval";

FieldPointer MapChildren(const FieldPointer& field, FieldPointer (*change)(const FieldPointer&)) {
  const Type& type = field->type();
  switch (type->id()) {
    case arrow::Type::LIST:
      return field->WithType(arrow::list(change(type->field(0))));
    case arrow::Type::MAP:
      return field->WithType(std::make_shared<arrow::MapType>(change(type->field(0))));
    case arrow::Type::STRUCT: {
      arrow::FieldVector children = type->fields();
      std::ranges::transform(children, children.begin(), change);
      return field->WithType(arrow::struct_(children));
    }
    default:
      return field;
  }
}

}  // namespace

FieldPointer StoredField(const FieldPointer& field) {
  const arrow::DataType& type = *field->type();
  if (type.id() == arrow::Type::NA) return field->WithNullable(true);
  if (type.id() == arrow::Type::INTERVAL_MONTH_DAY_NANO) {
    return field->WithType(arrow::utf8())->WithMergedMetadata(arrow::key_value_metadata({kIntervalMark}, {"text"}));
  }
  if (type.id() == arrow::Type::TIMESTAMP) {
    const auto& timestamp = static_cast<const arrow::TimestampType&>(type);
    return field->WithType(arrow::timestamp(std::max(timestamp.unit(), arrow::TimeUnit::MILLI), timestamp.timezone()));
  }
  return MapChildren(field, StoredField);
}

FieldPointer RestoredField(const FieldPointer& field) {
  if (field->type()->id() == arrow::Type::STRING && field->metadata() && field->metadata()->Contains(kIntervalMark)) {
    const auto metadata = field->metadata()->Copy();
    ARROW_UNUSED(metadata->Delete(kIntervalMark));
    return field->WithType(arrow::month_day_nano_interval())->WithMetadata(metadata);
  }
  return MapChildren(field, RestoredField);
}

}  // namespace towline::parquet_format
