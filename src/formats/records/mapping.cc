#include "formats/records/mapping.h"

#include <simdutf.h>

#include <algorithm>

namespace towline::records {
namespace {

// The column of a record that is not an object.
constexpr std::string_view kBareColumn = "value";

}  // namespace

Status RepeatedKey(std::string_view key) {
  return BadData("the key {} appears twice in one object, and only one value could be kept", Excerpt(key));
}

Result<Mapping> Mapping::Make(const FileOptions& options, Dialect dialect) {
  Mapping mapping;
  mapping.dialect_ = dialect;
  if (!options.unroll.empty()) {
    ARROW_ASSIGN_OR_RAISE(Path steps, At("--unroll", ParsePath(options.unroll, dialect)));
    if (!steps.empty() && steps.back().every()) steps.pop_back();
    if (!std::ranges::all_of(steps, [](const Step& step) { return step.key.has_value(); })) {
      return BadUsage("--unroll takes the keys that lead to one array, such as $.order.lines");
    }
    mapping.unroll_ = Route{.option = "--unroll " + options.unroll, .steps = std::move(steps)};
  }
  for (const std::string& text : options.paths) ARROW_RETURN_NOT_OK(At("--path", mapping.AddRoute(text)));
  return mapping;
}

Status Mapping::AddRoute(const std::string& text) {
  const size_t equals = text.find('=');
  if (equals == 0 || equals == std::string::npos || equals + 1 == text.size() ||
      !simdutf::validate_utf8(text.data(), text.size())) {
    return BadUsage("{} is not COLUMN=PATH, such as city=$.address.city", Excerpt(text));
  }
  Route route{.option = "--path " + text, .column = text.substr(0, equals)};
  if (std::ranges::contains(routes_, route.column, &Route::column)) {
    return BadUsage("the column {} is named twice", Excerpt(route.column));
  }
  Path& steps = route.steps;
  ARROW_ASSIGN_OR_RAISE(steps, ParsePath(text.substr(equals + 1), dialect_));
  if (unroll_) {
    auto [rest, unrolled] = std::ranges::mismatch(steps, unroll_->steps);
    route.from_item = unrolled == unroll_->steps.end() && (rest == steps.end() || !rest->index);
    if (route.from_item) steps.erase(steps.begin(), rest != steps.end() && rest->every() ? rest + 1 : rest);
  }
  if (std::ranges::any_of(steps, &Step::every)) {
    return BadUsage("{}: [*] can only follow the array that --unroll names", Excerpt(text));
  }
  routes_.push_back(std::move(route));
  return Status::OK();
}

std::vector<std::string> Mapping::columns() const {
  std::vector<std::string> names;
  names.reserve(routes_.size());
  for (const Route& route : routes_) names.push_back(route.column);
  return names;
}

std::vector<std::string> Mapping::unmatched() const {
  std::vector<std::string> options;
  if (unroll_ && !unroll_->matched) options.push_back(unroll_->option);
  for (const Route& route : routes_) {
    if (!route.matched) options.push_back(route.option);
  }
  return options;
}

// Null where the path leads to nothing.
Result<const Value*> Mapping::Follow(const Value* value, Route& route) const {
  const bool xml = dialect_ == Dialect::kXml;
  for (const Step& step : route.steps) {
    if (value == nullptr) break;
    const Value* found = nullptr;
    if (value->kind == Kind::kArray && step.index) {
      uint32_t index = 0;
      for (const Value& item : value->children()) {
        if (index++ != *step.index) continue;
        found = &item;
        break;
      }
    } else if (value->kind == Kind::kArray && value->size > 0) {
      return BadData("{}: there is a list where {} is looked for; pick an item with [0], or use --unroll", route.option,
                     Excerpt(*step.key));
    } else if (value->kind == Kind::kObject && step.key) {
      for (const Value& member : value->children()) {
        if (member.key() != *step.key) continue;
        if (found != nullptr) return RepeatedKey(member.key());
        found = &member;
      }
    } else if (xml && (step.index == 0U || step.key == kTextKey)) {
      found = value;
    }
    value = found;
  }
  route.matched |= value != nullptr;
  return value;
}

Status Mapping::ForEachRow(const Value& record, const TakeRow& take) {
  if (!unroll_) return routes_.empty() && record.kind == Kind::kObject ? take(record) : MakeRow(record, nullptr, take);
  ARROW_ASSIGN_OR_RAISE(const Value* array, Follow(&record, *unroll_));
  if (array == nullptr || array->kind == Kind::kNull) return MakeRow(record, nullptr, take);
  if (array->kind != Kind::kArray) return MakeRow(record, array, take);
  if (array->size == 0) return MakeRow(record, nullptr, take);
  for (const Value& item : array->children()) ARROW_RETURN_NOT_OK(MakeRow(record, &item, take));
  return Status::OK();
}

Status Mapping::MakeRow(const Value& record, const Value* item, const TakeRow& take) {
  row_.assign(1, {.kind = Kind::kObject});
  for (Route& route : routes_) {
    ARROW_ASSIGN_OR_RAISE(const Value* value, Follow(route.from_item ? item : &record, route));
    if (value != nullptr) AddCell(route.column, *value);
  }
  if (routes_.empty() && unroll_) {
    constexpr size_t kMostNamesKept = 1 << 16;
    if (names_.size() > kMostNamesKept) names_.clear();
    name_.clear();
    Flatten(record, 0, item);
  } else if (routes_.empty()) {
    AddCell(kBareColumn, record);
  }
  row_[0].size = row_.size() - 1;
  return take(row_[0]);
}

// The members of each object on the way to the unrolled array, and those of the item, become columns: order.lines.sku.
// `value` is `depth` steps along that way, and `name_` spells those steps.
void Mapping::Flatten(const Value& value, size_t depth, const Value* item) {
  const Path& steps = unroll_->steps;
  const Value* here = depth == steps.size() ? item : &value;
  if (here == nullptr || here->kind == Kind::kNull || here->kind == Kind::kBlank) return;
  if (here->kind != Kind::kObject) {
    if (here == item || here->kind != Kind::kArray)
      AddCell(depth == 0 ? kBareColumn : *names_.insert(name_).first, *here);
    return;
  }
  const size_t prefix = name_.size();
  for (const Value& member : here->children()) {
    if (depth == 0) {
      name_ = member.key();
    } else if (dialect_ != Dialect::kXml || member.key() != kTextKey) {
      name_.append(".").append(member.key());
    }
    if (depth < steps.size() && member.key() == steps[depth].key) {
      Flatten(member, depth + 1, item);
    } else {
      AddCell(depth == 0 ? member.key() : *names_.insert(name_).first, member);
    }
    name_.resize(prefix);
  }
}

void Mapping::AddCell(std::string_view column, const Value& value) {
  row_.insert(row_.end(), &value, value.next())->set_key(column);
}

}  // namespace towline::records
