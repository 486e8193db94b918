#include "adf/connect/parameters.h"

#include <utility>

namespace towline::adf {

Json NameIn(const Json& reference) {
  if (!reference.is_object()) return reference;
  const Json& name = Member(reference, "referenceName");
  return name.is_null() ? Member(reference, "name") : name;
}

Result<std::string> EvaluatedNameIn(const Json& reference, const Scope& scope) {
  ARROW_ASSIGN_OR_RAISE(const Json name, Evaluate(NameIn(reference), scope));
  if (AsText(name).empty()) return Failure("a reference to a dataset or a linked service has no name");
  return AsText(name);
}

Result<ParameterScope> ParameterScope::Make(const Resource& resource, const Json& reference, const Scope& outer) {
  ParameterScope scope;
  scope.outer_ = &outer;
  scope.accessor_ = resource.kind == ResourceKind::kDataset ? "dataset" : "linkedservice";
  Json values = Json::object();
  const Json& declared = Member(resource.properties, "parameters");
  for (const auto& parameter : declared.items()) {
    if (!declared.is_object()) break;
    const Json& given = Member(reference, {"parameters", parameter.key()});
    Json value = Member(parameter.value(), "defaultValue");
    if (!given.is_null()) {
      ARROW_ASSIGN_OR_RAISE(value, At("parameter " + parameter.key(), Evaluate(given, outer)));
    } else if (value.is_null()) {
      continue;  // An expression that reads it fails, where an empty value would name another place.
    }
    if (SameName(AsText(Member(parameter.value(), "type")), "SecureString")) {
      if (value.is_object()) value = Json(Member(value, "value"));
      scope.secure_values_.push_back(value);
    }
    values[parameter.key()] = std::move(value);
  }
  scope.values_ = std::make_shared<const Json>(std::move(values));
  return scope;
}

Result<std::shared_ptr<const Json>> ParameterScope::Access(std::string_view accessor, std::string_view argument) const {
  if (accessor == accessor_) return values_;
  return outer_->Access(accessor, argument);
}

}  // namespace towline::adf
