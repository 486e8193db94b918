#include "formats/columns.h"

#include <arrow/extension_type.h>
#include <arrow/type_traits.h>
#include <arrow/util/key_value_metadata.h>

#include <algorithm>
#include <limits>
#include <numeric>

#include "types/cast.h"
#include "types/match.h"
#include "types/names.h"

namespace towline {
namespace {

using Id = arrow::Type;

// Digits before the point, and after it, that an integer or decimal type may need.
struct DigitsNeeded {
  int whole;
  int fraction;
};

DigitsNeeded DigitsNeededBy(const arrow::DataType& type) {
  if (arrow::is_decimal(type.id())) {
    const auto& decimal = static_cast<const arrow::DecimalType&>(type);
    return {decimal.precision() - decimal.scale(), decimal.scale()};
  }
  switch (type.byte_width()) {
    case 1:
      return {3, 0};
    case 2:
      return {5, 0};
    case 4:
      return {10, 0};
    default:
      return {type.id() == Id::UINT64 ? 20 : 19, 0};
  }
}

Type CommonNumberType(const Type& a, const Type& b) {
  const Type& wider = a->byte_width() >= b->byte_width() ? a : b;
  if (arrow::is_floating(a->id()) || arrow::is_floating(b->id())) {
    const auto fits_double = [](const Type& type) {
      return arrow::is_floating(type->id()) || (arrow::is_integer(type->id()) && type->byte_width() <= 4);
    };
    return fits_double(a) && fits_double(b) ? arrow::float64() : nullptr;
  }
  if (arrow::is_integer(a->id()) && arrow::is_integer(b->id())) {
    if (arrow::is_signed_integer(a->id()) == arrow::is_signed_integer(b->id())) return wider;
    if (arrow::is_signed_integer(wider->id()) && a->byte_width() != b->byte_width()) return wider;
    if (wider->byte_width() < 8) return arrow::int64();
  }
  const DigitsNeeded left = DigitsNeededBy(*a);
  const DigitsNeeded right = DigitsNeededBy(*b);
  const int scale = std::max(left.fraction, right.fraction);
  const int precision = std::max(left.whole, right.whole) + scale;
  return precision <= arrow::Decimal256Type::kMaxPrecision ? DecimalType(precision, scale) : nullptr;
}

template <typename TimeType>
arrow::TimeUnit::type FinerUnit(const Type& a, const Type& b) {
  return std::max(static_cast<const TimeType&>(*a).unit(), static_cast<const TimeType&>(*b).unit());
}

Type CommonType(const Type& a, const Type& b);

Type CommonNestedType(const Type& a, const Type& b) {
  if (a->num_fields() != b->num_fields()) return nullptr;
  if (a->id() == Id::MAP) {
    const auto& left = static_cast<const arrow::MapType&>(*a);
    const auto& right = static_cast<const arrow::MapType&>(*b);
    const Type key = CommonType(left.key_type(), right.key_type());
    const Type item = CommonType(left.item_type(), right.item_type());
    return key && item ? arrow::map(key, item) : nullptr;
  }
  arrow::FieldVector children;
  for (int i = 0; i < a->num_fields(); ++i) {
    const auto& left = a->field(i);
    const auto& right = b->field(i);
    const Type type = CommonType(left->type(), right->type());
    if (!type || (a->id() == Id::STRUCT && left->name() != right->name())) return nullptr;
    children.push_back(left->WithType(type)->WithNullable(left->nullable() || right->nullable()));
  }
  return a->id() == Id::STRUCT ? arrow::struct_(children) : arrow::list(children[0]);
}

// A canonical type that holds the values of both, or null. A finer time unit has a shorter range; the cast refuses the
// rare value outside it.
Type CommonType(const Type& a, const Type& b) {
  if (a->Equals(*b) || b->id() == Id::NA) return a;
  if (a->id() == Id::NA) return b;
  const auto is_number = [](const Type& type) {
    return arrow::is_numeric(type->id()) || arrow::is_decimal(type->id());
  };
  if (is_number(a) && is_number(b)) return CommonNumberType(a, b);
  if (a->id() != b->id()) return nullptr;
  switch (a->id()) {
    case Id::TIME64:
      return arrow::time64(FinerUnit<arrow::Time64Type>(a, b));
    case Id::DURATION:
      return arrow::duration(FinerUnit<arrow::DurationType>(a, b));
    case Id::TIMESTAMP: {
      const std::string& zone = static_cast<const arrow::TimestampType&>(*a).timezone();
      const std::string& other_zone = static_cast<const arrow::TimestampType&>(*b).timezone();
      if (zone.empty() != other_zone.empty()) return nullptr;
      return arrow::timestamp(FinerUnit<arrow::TimestampType>(a, b), zone == other_zone ? zone : "UTC");
    }
    case Id::LIST:
    case Id::MAP:
    case Id::STRUCT:
      return CommonNestedType(a, b);
    default:
      return nullptr;
  }
}

Result<std::shared_ptr<arrow::Field>> CanonicalFileField(const arrow::Field& field) {
  ARROW_ASSIGN_OR_RAISE(Type type, At("column " + field.name(), CanonicalType(field.type())));
  std::shared_ptr<arrow::KeyValueMetadata> ours;
  for (int64_t i = 0; field.metadata() && i < field.metadata()->size(); ++i) {
    if (!field.metadata()->key(i).starts_with("towline.")) continue;
    if (!ours) ours = std::make_shared<arrow::KeyValueMetadata>();
    ours->Append(field.metadata()->key(i), field.metadata()->value(i));
  }
  const bool nullable = field.nullable() || type->id() == Id::NA;
  return arrow::field(field.name(), std::move(type), nullable, std::move(ours));
}

bool SameMetadata(const arrow::Field& a, const arrow::Field& b) {
  return a.metadata() && b.metadata() && a.metadata()->Equals(*b.metadata());
}

}  // namespace

Result<std::vector<int>> CommonColumns::Match(const std::string& path, const std::vector<std::string>& names) const {
  if (!select_.empty()) return MatchColumns(names, select_, path);
  if (names.empty()) return BadData("{} has no columns", path);
  std::vector<int> positions(names.size());
  std::iota(positions.begin(), positions.end(), 0);
  const std::vector<std::string> wanted = schema()->field_names();
  if (fields_.empty() || names == wanted) return positions;

  const auto differ = [](std::string_view column, std::string_view with, std::string_view without) {
    return BadData("column {} is in {} but not in {}; use --select to name the columns that all files have", column,
                   with, without);
  };
  positions.clear();
  for (const std::string& name : wanted) {
    const std::optional<int> position = FindColumn(names, name);
    if (!position || std::ranges::contains(positions, *position)) return differ(name, first_path_, path);
    positions.push_back(*position);
  }
  for (int i = 0; std::cmp_less(i, names.size()); ++i) {
    if (!std::ranges::contains(positions, i)) return differ(names[i], path, first_path_);
  }
  return positions;
}

Result<std::vector<int>> CommonColumns::Add(const std::string& path, const arrow::Schema& file) {
  ARROW_ASSIGN_OR_RAISE(std::vector<int> positions, Match(path, file.field_names()));
  if (fields_.empty()) first_path_ = path;
  for (size_t i = 0; i < positions.size(); ++i) {
    ARROW_ASSIGN_OR_RAISE(const auto field, At(path, CanonicalFileField(*file.field(positions[i]))));
    if (i == fields_.size()) {
      fields_.push_back(field);
      type_origins_.push_back(path);
      continue;
    }
    const arrow::Field& known = *fields_[i];
    Type type = CommonType(known.type(), field->type());
    if (!type) {
      return BadData("column {} is {} in {} but {} in {}; copy these files separately, or leave it out with --select",
                     known.name(), TypeName(*known.type()), type_origins_[i], TypeName(*field->type()), path);
    }
    if (!type->Equals(*known.type())) type_origins_[i] = path;
    fields_[i] = arrow::field(known.name(), std::move(type), known.nullable() || field->nullable(),
                              SameMetadata(known, *field) ? known.metadata() : nullptr);
  }
  return positions;
}

Result<Column> CheckAndCast(const Column& column, const Type& type) {
  if (const Status valid = column->ValidateFull(); !valid.ok()) {
    return BadData("the file holds an invalid value ({})", valid.message());
  }
  return CastExact(column, type);
}

}  // namespace towline
