#include "connectors/postgres/pg_type.h"

#include <arrow/extension/json.h>
#include <arrow/extension/uuid.h>
#include <arrow/extension_type.h>

#include <algorithm>

namespace towline::postgres {
namespace {

// Built-in types of kOther whose binary form holds no OID and is the same in every version: "char", the geometric,
// network and bit types, interval, timetz, pg_lsn, tsvector and the ranges.
constexpr std::array<Oid, 24> kPortableOthers{18,   600,  601,  602,  603,  604,  628,  650,  718,  774,  829,  869,
                                              1186, 1266, 1560, 1562, 3220, 3614, 3904, 3906, 3908, 3910, 3912, 3926};

bool IsPortable(const PgType& type) {
  // An array holds its element's OID, which only a built-in type has everywhere.
  if (const auto& element = type.element) {
    return element->declared == element->base && !element->is_enum && IsPortable(*element);
  }
  return type.kind != Kind::kOther || std::ranges::contains(kPortableOthers, type.base);
}

}  // namespace

std::optional<Digits> DigitsOf(const PgType& type) {
  if (type.kind != Kind::kNumeric || type.modifier < 4) return std::nullopt;
  const int packed = type.modifier - 4;
  return Digits{packed >> 16, ((packed & 0x7FF) ^ 0x400) - 0x400};  // The scale has 11 bits and a sign.
}

Type ArrowTypeOf(const PgType& type) {
  switch (type.kind) {
    case Kind::kBool:
      return arrow::boolean();
    case Kind::kInt16:
      return arrow::int16();
    case Kind::kInt32:
      return arrow::int32();
    case Kind::kInt64:
      return arrow::int64();
    case Kind::kOid:
      return arrow::uint32();
    case Kind::kFloat32:
      return arrow::float32();
    case Kind::kFloat64:
      return arrow::float64();
    case Kind::kNumeric: {
      const auto digits = DigitsOf(type);
      const bool fits = digits && digits->precision <= 38 && digits->scale >= 0 && digits->scale <= digits->precision;
      return fits ? DecimalType(digits->precision, digits->scale) : arrow::utf8();
    }
    case Kind::kJson:
    case Kind::kJsonb:
      return arrow::extension::json();
    case Kind::kBytes:
      return arrow::binary();
    case Kind::kUuid:
      return arrow::extension::uuid();
    case Kind::kDate:
      return arrow::date32();
    case Kind::kTime:
      return arrow::time64(arrow::TimeUnit::MICRO);
    case Kind::kTimestamp:
      return arrow::timestamp(arrow::TimeUnit::MICRO);
    case Kind::kTimestampTz:
      return arrow::timestamp(arrow::TimeUnit::MICRO, "UTC");
    case Kind::kArray:
      return arrow::list(type.element->kind == Kind::kArray ? arrow::utf8() : ArrowTypeOf(*type.element));
    default:
      return arrow::utf8();
  }
}

bool HasOddValues(const PgType& type) {
  const arrow::Type::type id = ArrowTypeOf(type)->id();
  return arrow::is_decimal(id) || arrow::is_temporal(id) || id == arrow::Type::LIST;
}

std::string PgTypeNameOf(const arrow::DataType& type) {
  switch (type.id()) {
    case arrow::Type::BOOL:
      return "boolean";
    case arrow::Type::INT8:
    case arrow::Type::UINT8:
    case arrow::Type::INT16:
      return "smallint";
    case arrow::Type::UINT16:
    case arrow::Type::INT32:
      return "integer";
    case arrow::Type::UINT32:
    case arrow::Type::INT64:
      return "bigint";
    case arrow::Type::UINT64:
      return "numeric(20,0)";
    case arrow::Type::FLOAT:
      return "real";
    case arrow::Type::DOUBLE:
      return "double precision";
    case arrow::Type::DECIMAL64:
    case arrow::Type::DECIMAL128:
    case arrow::Type::DECIMAL256: {
      const auto& decimal = static_cast<const arrow::DecimalType&>(type);
      if (decimal.scale() < 0 || decimal.scale() > decimal.precision()) return "numeric";
      return fmt::format("numeric({},{})", decimal.precision(), decimal.scale());
    }
    case arrow::Type::BINARY:
      return "bytea";
    case arrow::Type::DATE32:
      return "date";
    case arrow::Type::TIME64:
      return "time without time zone";
    case arrow::Type::TIMESTAMP:
      return static_cast<const arrow::TimestampType&>(type).timezone().empty() ? "timestamp without time zone"
                                                                               : "timestamp with time zone";
    case arrow::Type::DURATION:
    case arrow::Type::INTERVAL_MONTH_DAY_NANO:
      return "interval";
    case arrow::Type::EXTENSION:
      // jsonb would drop repeated keys and spacing.
      return static_cast<const arrow::ExtensionType&>(type).extension_name() == "arrow.uuid" ? "uuid" : "json";
    case arrow::Type::LIST: {
      // PostgreSQL's arrays of arrays must be rectangular.
      const arrow::DataType& element = *type.field(0)->type();
      return arrow::is_nested(element.id()) ? "jsonb" : PgTypeNameOf(element) + "[]";
    }
    case arrow::Type::STRUCT:
      return "jsonb";
    case arrow::Type::MAP:
      return "json";  // Its keys have an order, and may repeat.
    default:
      return "text";
  }
}

std::string WireFormatOf(const std::vector<const PgType*>& types) {
  std::string format = "PostgreSQL binary COPY of";
  for (const PgType* type : types) {
    if (!IsPortable(*type)) return "";
    format += type->is_enum ? " enum" : fmt::format(" {}({})", type->base, type->modifier);
  }
  return format;
}

}  // namespace towline::postgres
