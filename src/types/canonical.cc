#include "types/canonical.h"

#include <arrow/extension/json.h>
#include <arrow/extension_type.h>

#include <algorithm>

namespace towline {
namespace {

using Id = arrow::Type;

// A list, map or struct of the same shape, with `convert` applied to the types inside it.
Result<Type> WithChildTypes(const Type& type, Result<Type> (*convert)(const Type&)) {
  arrow::FieldVector fields;
  for (const auto& field : type->fields()) {
    ARROW_ASSIGN_OR_RAISE(const Type child, convert(field->type()));
    fields.push_back(field->WithType(child));
  }
  if (type->id() == Id::STRUCT) return arrow::struct_(fields);
  if (type->id() == Id::MAP) {
    return arrow::MapType::Make(fields[0], static_cast<const arrow::MapType&>(*type).keys_sorted());
  }
  return arrow::list(fields[0]);
}

Result<Type> CanonicalDecimal(const arrow::DecimalType& type) {
  const int64_t scale = std::max(type.scale(), 0);
  const int64_t precision = std::max<int64_t>(int64_t{type.precision()} - type.scale(), 0) + scale;
  if (precision > arrow::Decimal256Type::kMaxPrecision) {
    return BadData("the type {} has more digits than any decimal holds", type.ToString());
  }
  return DecimalType(static_cast<int>(precision), static_cast<int>(scale));
}

Result<Type> CanonicalExtension(const Type& type) {
  if (IsUuid(*type)) return type;
  if (IsJson(*type)) return arrow::extension::json();
  const auto& extension = static_cast<const arrow::ExtensionType&>(*type);
  if (extension.extension_name() == "arrow.bool8") return arrow::boolean();
  return CanonicalType(extension.storage_type());
}

bool IsExtension(const arrow::DataType& type, std::string_view name) {
  return type.id() == Id::EXTENSION && static_cast<const arrow::ExtensionType&>(type).extension_name() == name;
}

}  // namespace

bool IsUuid(const arrow::DataType& type) { return IsExtension(type, "arrow.uuid"); }
bool IsJson(const arrow::DataType& type) { return IsExtension(type, "arrow.json"); }

Type DecimalType(int precision, int scale) {
  if (precision <= arrow::Decimal64Type::kMaxPrecision) return arrow::decimal64(precision, scale);
  if (precision <= arrow::Decimal128Type::kMaxPrecision) return arrow::decimal128(precision, scale);
  return arrow::decimal256(precision, scale);
}

Result<Type> CanonicalType(const Type& type) {
  if (arrow::is_decimal(type->id())) return CanonicalDecimal(static_cast<const arrow::DecimalType&>(*type));
  if (arrow::is_list_like(type->id()) || arrow::is_list_view(type->id()) || type->id() == Id::STRUCT) {
    return WithChildTypes(type, CanonicalType);
  }
  switch (type->id()) {
    case Id::HALF_FLOAT:
      return arrow::float32();
    case Id::LARGE_STRING:
    case Id::STRING_VIEW:
      return arrow::utf8();
    case Id::LARGE_BINARY:
    case Id::BINARY_VIEW:
    case Id::FIXED_SIZE_BINARY:
      return arrow::binary();
    case Id::DATE64:
      return arrow::date32();
    case Id::TIME32:
      return arrow::time64(arrow::TimeUnit::MICRO);
    case Id::INTERVAL_MONTHS:
    case Id::INTERVAL_DAY_TIME:
      return arrow::month_day_nano_interval();
    case Id::DICTIONARY:
      return CanonicalType(static_cast<const arrow::DictionaryType&>(*type).value_type());
    case Id::RUN_END_ENCODED:
      return CanonicalType(static_cast<const arrow::RunEndEncodedType&>(*type).value_type());
    case Id::EXTENSION:
      return CanonicalExtension(type);
    case Id::SPARSE_UNION:
    case Id::DENSE_UNION:
      return BadData("the type {} is not supported; leave the column out with --select", type->ToString());
    default:
      return type;
  }
}

Type PortableType(const Type& type) {
  if (type->id() == Id::DECIMAL64) {
    const auto& decimal = static_cast<const arrow::DecimalType&>(*type);
    return arrow::decimal128(decimal.precision(), decimal.scale());
  }
  if (!arrow::is_nested(type->id())) return type;
  return WithChildTypes(type, [](const Type& child) -> Result<Type> { return PortableType(child); }).ValueOrDie();
}

}  // namespace towline
