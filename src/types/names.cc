#include "types/names.h"

#include <arrow/extension/json.h>
#include <arrow/extension/uuid.h>
#include <arrow/util/string.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <vector>

namespace towline {
namespace {

using arrow::TimeUnit;
using Id = arrow::Type;

struct NamedType {
  Type type;
  std::vector<std::string_view> names;  // Messages use the first.
};

// As in SQL, int8 has eight bytes.
const std::vector<NamedType>& NamedTypes() {
  static const std::vector<NamedType> types = {
      {arrow::utf8(), {"text", "string", "utf8", "varchar", "nvarchar", "char", "character", "character varying"}},
      {arrow::boolean(), {"boolean", "bool"}},
      {arrow::int8(), {"tinyint", "int1"}},
      {arrow::int16(), {"smallint", "int2", "int16", "short"}},
      {arrow::int32(), {"integer", "int", "int4", "int32"}},
      {arrow::int64(), {"bigint", "int8", "int64", "long"}},
      {arrow::uint8(), {"utinyint", "uint8"}},
      {arrow::uint16(), {"usmallint", "uint16"}},
      {arrow::uint32(), {"uinteger", "uint32"}},
      {arrow::uint64(), {"ubigint", "uint64"}},
      {arrow::float32(), {"real", "float4", "float32"}},
      {arrow::float64(), {"double", "double precision", "float", "float8", "float64"}},
      {arrow::date32(), {"date", "date32"}},
      {arrow::time64(TimeUnit::MICRO), {"time", "time64", "time without time zone"}},
      {arrow::timestamp(TimeUnit::MICRO), {"timestamp", "datetime", "timestamp without time zone"}},
      {arrow::timestamp(TimeUnit::MICRO, "UTC"), {"timestamptz", "timestamp with time zone"}},
      {arrow::month_day_nano_interval(), {"interval"}},
      {arrow::duration(TimeUnit::MICRO), {"duration"}},
      {arrow::binary(), {"binary", "bytea", "blob", "bytes", "varbinary"}},
      {arrow::extension::uuid(), {"uuid"}},
      {arrow::extension::json(), {"json", "jsonb"}},
  };
  return types;
}

// In lower case, with one space between words and none elsewhere.
std::string TidyTypeName(std::string_view name) {
  const auto in_word = [](char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0; };
  std::string tidy;
  bool spaced = false;
  for (const char c : arrow::internal::AsciiToLower(name)) {
    if (c != ' ') {
      if (spaced && !tidy.empty() && in_word(tidy.back()) && in_word(c)) tidy += ' ';
      tidy += c;
    }
    spaced = c == ' ';
  }
  return tidy;
}

std::optional<int> SmallNumber(std::string_view text) {
  uint16_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || end != text.end()) return std::nullopt;
  return number;
}

Result<Type> DecimalOf(std::string_view arguments) {
  const size_t comma = arguments.find(',');
  const auto precision = SmallNumber(arguments.substr(0, comma));
  const auto scale = comma == std::string_view::npos ? 0 : SmallNumber(arguments.substr(comma + 1));
  if (!precision || !scale || *precision < 1 || *precision > arrow::Decimal256Type::kMaxPrecision ||
      *scale > *precision) {
    return BadUsage("a decimal is written decimal(DIGITS,SCALE), such as decimal(18,2), with up to 76 digits");
  }
  return DecimalType(*precision, *scale);
}

Result<Type> WithUnit(const Type& type, std::string_view text) {
  constexpr std::array<std::string_view, 8> kUnits = {"s", "ms", "us", "ns", "0", "3", "6", "9"};
  const auto* found = std::ranges::find(kUnits, text);
  const auto unit = static_cast<TimeUnit::type>((found - kUnits.begin()) % 4);
  if (type->id() == Id::TIME64) {
    if (found != kUnits.end() && unit >= TimeUnit::MICRO) return arrow::time64(unit);
    return BadUsage("the digits of a time's fraction are 6 or 9");
  }
  if (found == kUnits.end()) return BadUsage("the digits of a {}'s fraction are 0, 3, 6 or 9", TypeName(*type));
  if (type->id() == Id::DURATION) return arrow::duration(unit);
  return arrow::timestamp(unit, static_cast<const arrow::TimestampType&>(*type).timezone());
}

Status UnknownType(std::string_view name) {
  std::vector<std::string_view> names;
  for (const NamedType& named : NamedTypes()) names.push_back(named.names[0]);
  return BadUsage("{} is not a type; use {}, decimal(DIGITS,SCALE), or TYPE[] for a list", Excerpt(name),
                  fmt::join(names, ", "));
}

std::string NameWithUnit(std::string_view name, TimeUnit::type unit) {
  return unit == TimeUnit::MICRO ? std::string(name) : fmt::format("{}({})", name, 3 * static_cast<int>(unit));
}

}  // namespace

Result<Type> ParseTypeName(std::string_view name) {
  constexpr size_t kLongestName = 100;
  if (name.size() > kLongestName) return UnknownType(name);
  std::string base = TidyTypeName(name);
  if (base.ends_with("[]")) {
    ARROW_ASSIGN_OR_RAISE(const Type element, ParseTypeName(base.substr(0, base.size() - 2)));
    return arrow::list(element);
  }

  // The arguments may stand in the middle: "timestamp(3) with time zone".
  std::optional<std::string> arguments;
  const size_t open = base.find_first_of("([");
  if (const size_t close = base.find_first_of(")]", open); close != std::string::npos) {
    arguments = base.substr(open + 1, close - open - 1);
    base = TidyTypeName(base.replace(open, close - open + 1, " "));
  }
  if (base == "decimal" || base == "numeric" || base == "decimal64" || base == "decimal128" || base == "decimal256") {
    return DecimalOf(arguments.value_or(""));
  }
  for (const auto& [type, names] : NamedTypes()) {
    if (!std::ranges::contains(names, base)) continue;
    if (!arguments) return type;
    if (type->id() == Id::TIMESTAMP || type->id() == Id::TIME64 || type->id() == Id::DURATION) {
      return WithUnit(type, *arguments);
    }
    if (arrow::is_base_binary_like(type->id()) && SmallNumber(*arguments)) return type;
  }
  return UnknownType(name);
}

std::string TypeName(const arrow::DataType& type) {
  if (arrow::is_decimal(type.id())) {
    const auto& decimal = static_cast<const arrow::DecimalType&>(type);
    return fmt::format("decimal({},{})", decimal.precision(), decimal.scale());
  }
  switch (type.id()) {
    case Id::TIMESTAMP: {
      const auto& timestamp = static_cast<const arrow::TimestampType&>(type);
      return NameWithUnit(timestamp.timezone().empty() ? "timestamp" : "timestamptz", timestamp.unit());
    }
    case Id::TIME64:
      return NameWithUnit("time", static_cast<const arrow::TimeType&>(type).unit());
    case Id::DURATION:
      return NameWithUnit("duration", static_cast<const arrow::DurationType&>(type).unit());
    case Id::LIST:
      return TypeName(*type.field(0)->type()) + "[]";
    case Id::MAP: {
      const auto& map = static_cast<const arrow::MapType&>(type);
      return fmt::format("map({}, {})", TypeName(*map.key_type()), TypeName(*map.item_type()));
    }
    case Id::STRUCT: {
      std::vector<std::string> fields;
      for (const auto& field : type.fields()) fields.push_back(field->name() + " " + TypeName(*field->type()));
      return fmt::format("struct({})", fmt::join(fields, ", "));
    }
    default:
      for (const NamedType& named : NamedTypes()) {
        if (named.type->Equals(type)) return std::string(named.names[0]);
      }
      return type.ToString();
  }
}

}  // namespace towline
