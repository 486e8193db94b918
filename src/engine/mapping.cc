#include "engine/mapping.h"

#include <algorithm>

#include "types/match.h"
#include "types/names.h"

namespace towline {
namespace {

bool SameColumn(const std::string& a, const std::string& b) { return FindColumn({a}, b).has_value(); }

// Empty where only the source can tell.
std::string SourceNameOf(const MappedColumn& column, const FileOptions& file) {
  if (!column.from.empty() || file.header || file.unnamed_prefix.empty()) return column.from;
  return file.unnamed_prefix + std::to_string(column.from_position - 1);
}

Result<Type> WantedType(const std::string& from, const std::string& to, const CopySpec& spec,
                        const SinkTraits& target) {
  for (const Retype& retype : spec.retypes) {
    if (SameColumn(retype.column, to)) return At("--type " + retype.column, ParseTypeName(retype.type));
  }
  const bool cast_later = std::ranges::contains(spec.retypes, from, &Retype::column);
  const auto position = target.existing && !cast_later ? FindColumn(target.existing->field_names(), to) : std::nullopt;
  return position ? target.existing->field(*position)->type() : arrow::null();
}

}  // namespace

Result<std::vector<MappedColumn>> PlaceInTarget(std::vector<MappedColumn> mapping, const SinkTraits& target) {
  const auto is_placed = [](const MappedColumn& column) { return column.to.empty() && column.to_position != 0; };
  const int width = target.existing ? target.existing->num_fields() : static_cast<int>(mapping.size());
  std::vector<std::optional<MappedColumn>> places(mapping.size());
  for (MappedColumn& column : mapping) {
    if (!is_placed(column)) continue;
    if (column.to_position < 1 || column.to_position > width) {
      return Failure("the mapping names column {} of the target, which has {}", column.to_position, width);
    }
    if (target.existing) {
      column.to = target.existing->field(column.to_position - 1)->name();
    } else if (std::exchange(places[column.to_position - 1], column)) {
      return Failure("the mapping names column {} of the target twice", column.to_position);
    }
  }
  std::erase_if(mapping, is_placed);
  std::vector<MappedColumn> placed;
  auto next = mapping.begin();
  for (const std::optional<MappedColumn>& place : places) placed.emplace_back(place ? *place : *next++).to_position = 0;
  return placed;
}

std::vector<std::string> MappedNames(const std::vector<MappedColumn>& mapping) {
  std::vector<std::string> names;
  for (const MappedColumn& column : mapping) {
    if (column.from.empty()) return {};
    if (std::ranges::contains(names, column.from)) continue;
    // Two spellings may be one column or two.
    if (FindColumn(names, column.from)) return {};
    names.push_back(column.from);
  }
  return names;
}

Status HintMappedTypes(const CopySpec& spec, const SinkTraits& target, SourceHints& hints) {
  std::vector<std::string> names;
  names.reserve(spec.mapping.size());
  for (const MappedColumn& column : spec.mapping) names.push_back(SourceNameOf(column, spec.source.file));
  // A column that is known by its position may be one of the named ones.
  if (std::ranges::contains(names, "")) return Status::OK();
  for (size_t i = 0; i < names.size(); ++i) {
    const std::string& from = names[i];
    const auto uses = std::ranges::count_if(names, [&](const std::string& name) { return SameColumn(name, from); });
    if (uses > 1 || std::ranges::contains(spec.constants, from, &AddedColumn::name)) continue;
    const std::string& to = spec.mapping[i].to;
    ARROW_ASSIGN_OR_RAISE(const Type type, WantedType(from, to.empty() ? from : to, spec, target));
    if (type->id() != arrow::Type::NA) hints.types[from] = type;
  }
  return Status::OK();
}

Result<std::vector<std::string>> ApplyMapping(const std::vector<MappedColumn>& mapping, Reshape& reshape) {
  const std::vector<std::string> names = reshape.schema()->field_names();
  std::vector<int> positions;
  for (const MappedColumn& column : mapping) {
    int& position = positions.emplace_back(column.from_position - 1);
    if (!column.from.empty()) {
      ARROW_ASSIGN_OR_RAISE(position, At("the mapping", RequireColumn(names, column.from, "the source")));
    } else if (position < 0 || position >= std::ssize(names)) {
      return Failure("the mapping names column {} of the source, which has {}", column.from_position, names.size());
    }
  }
  reshape.Select(positions);
  std::vector<std::string> old_names = reshape.schema()->field_names();
  for (int i = 0; i < std::ssize(mapping); ++i) {
    if (!mapping[i].to.empty()) reshape.Rename(i, mapping[i].to);
  }
  return old_names;
}

}  // namespace towline
