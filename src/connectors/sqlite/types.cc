#include "connectors/sqlite/types.h"

#include <arrow/extension_type.h>
#include <arrow/util/string.h>

#include "types/names.h"

namespace towline::sqlite {

Affinity AffinityOf(std::string_view declared) {
  const std::string name = arrow::internal::AsciiToUpper(declared);
  if (name.contains("INT")) return Affinity::kInteger;
  if (name.contains("CHAR") || name.contains("CLOB") || name.contains("TEXT")) return Affinity::kText;
  if (name.contains("BLOB") || name.empty() || name == "ANY") return Affinity::kNone;
  if (name.contains("REAL") || name.contains("FLOA") || name.contains("DOUB")) return Affinity::kReal;
  return Affinity::kNumeric;
}

Type TypeOfDeclared(std::string_view declared) {
  std::string name = arrow::internal::AsciiToUpper(declared);
  // "TEXT_UUID" and its like are ours: a type whose values must stay text.
  const bool ours = name.starts_with("TEXT_");
  if (ours) name.erase(0, name.find('_') + 1);
  if (name == "DATETIME") name = "TIMESTAMP";
  switch (ours ? Affinity::kNumeric : AffinityOf(name)) {
    case Affinity::kInteger:
      return name.contains("POINT") || name.contains("INTERVAL") ? nullptr : arrow::int64();
    case Affinity::kText:
      return arrow::utf8();
    case Affinity::kReal:
      return arrow::float64();
    case Affinity::kNone:
      return name.contains("BLOB") ? arrow::binary() : nullptr;
    case Affinity::kNumeric:
      break;
  }
  const bool decimal = (name.starts_with("DECIMAL") || name.starts_with("NUMERIC")) && name.contains('(');
  const bool temporal = name.starts_with("DATE") || name.starts_with("TIME");
  return ours || decimal || temporal || name.starts_with("BOOL") ? ParseTypeName(name).ValueOr(nullptr) : nullptr;
}

std::string DeclarationOf(const arrow::DataType& type) {
  if (arrow::is_integer(type.id())) return "INTEGER";
  if (arrow::is_floating(type.id())) return "REAL";
  if (arrow::is_decimal(type.id())) {
    // Up to 18 digits it is a number that SQL can compute with, as far as a REAL holds the values exactly.
    const auto& decimal = static_cast<const arrow::DecimalType&>(type);
    return fmt::format("{}DECIMAL({},{})", type.id() == arrow::Type::DECIMAL64 ? "" : "TEXT_", decimal.precision(),
                       decimal.scale());
  }
  switch (type.id()) {
    case arrow::Type::BOOL:
      return "BOOLEAN";
    case arrow::Type::BINARY:
      return "BLOB";
    case arrow::Type::DATE32:
      return "DATE";
    case arrow::Type::TIME64:
      return "TIME";
    case arrow::Type::TIMESTAMP:
      return static_cast<const arrow::TimestampType&>(type).timezone().empty() ? "TIMESTAMP" : "TIMESTAMPTZ";
    case arrow::Type::EXTENSION:
      return static_cast<const arrow::ExtensionType&>(type).extension_name() == "arrow.uuid" ? "TEXT_UUID"
                                                                                             : "TEXT_JSON";
    default:
      return "TEXT";
  }
}

}  // namespace towline::sqlite
