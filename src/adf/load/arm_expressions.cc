#include "adf/load/arm_expressions.h"

#include <algorithm>
#include <utility>

#include "adf/expressions/syntax.h"

namespace towline::adf {
namespace {

Result<Json> Concat(const Arguments& arguments) {
  if (!arguments[0].is_array()) return FindFunction("concat")->call(arguments);
  Json all = Json::array();
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (!arguments[i].is_array()) return arguments.Mismatch(i, "an array");
    all.insert(all.end(), arguments[i].begin(), arguments[i].end());
  }
  return all;
}

Result<Json> Format(const Arguments& arguments) {
  ARROW_ASSIGN_OR_RAISE(std::string_view pattern, arguments.String(0));
  std::string text;
  while (!pattern.empty()) {
    size_t used = pattern.starts_with("{{") || pattern.starts_with("}}") ? 2 : 1;
    if (used == 1 && pattern[0] == '{') {
      used = pattern.find('}') + 1;
      const int64_t index = used == 0 ? -1 : AsInteger(pattern.substr(1, used - 2), -1).ValueOr(-1);
      if (index < 0 || std::cmp_greater_equal(index, arguments.size() - 1)) {
        return BadData("a placeholder must be the number of an argument");
      }
      text += AsText(arguments[index + 1]);
    } else {
      text += pattern[0];
    }
    pattern.remove_prefix(used);
  }
  return Json(std::move(text));
}

template <bool kValue>
Result<Json> Constant(const Arguments& /*arguments*/) {
  return Json(kValue);
}

Result<Json> Null(const Arguments& /*arguments*/) { return Json(); }

Result<Json> OnlyInAzure(const Arguments& /*arguments*/) {
  return BadUsage("only a deployment in Azure can evaluate it");
}

const Function* FindArmFunction(std::string_view name) {
  static constexpr Function kOwn[] = {
      {"parameters", 1, 1, nullptr, Function::Form::kAccessor},
      {"concat", 1, Function::kAny, Concat},
      {"format", 1, Function::kAny, Format},
      {"true", 0, 0, Constant<true>},
      {"false", 0, 0, Constant<false>},
      {"null", 0, 0, Null},
  };
  static constexpr Function kInAzure = {"an ARM function", 0, Function::kAny, OnlyInAzure};

  // These mean the same in both languages.
  static constexpr std::string_view kShared[] = {"add",
                                                 "and",
                                                 "array",
                                                 "base64",
                                                 "base64ToString",
                                                 "bool",
                                                 "coalesce",
                                                 "contains",
                                                 "createArray",
                                                 "div",
                                                 "empty",
                                                 "endsWith",
                                                 "equals",
                                                 "first",
                                                 "greater",
                                                 "greaterOrEquals",
                                                 "if",
                                                 "indexOf",
                                                 "int",
                                                 "join",
                                                 "json",
                                                 "last",
                                                 "lastIndexOf",
                                                 "length",
                                                 "less",
                                                 "lessOrEquals",
                                                 "max",
                                                 "min",
                                                 "mod",
                                                 "mul",
                                                 "not",
                                                 "or",
                                                 "range",
                                                 "replace",
                                                 "skip",
                                                 "split",
                                                 "startsWith",
                                                 "string",
                                                 "sub",
                                                 "substring",
                                                 "take",
                                                 "toLower",
                                                 "toUpper",
                                                 "trim",
                                                 "uriComponent",
                                                 "uriComponentToString",
                                                 "variables"};
  for (const Function& function : kOwn) {
    if (SameName(function.name, name)) return &function;
  }
  const bool shared = std::ranges::any_of(kShared, [&](std::string_view known) { return SameName(known, name); });
  return shared ? FindFunction(name) : &kInAzure;
}

Result<Json> ResolveString(const std::string& text, const Scope& scope) {
  if (!text.starts_with('[') || !text.ends_with(']')) return Json(text);
  if (text.starts_with("[[")) return Json(text.substr(1));
  const Result<Node> node = ParseExpression("@" + text.substr(1, text.size() - 2), FindArmFunction);
  // Hand-written templates forget to escape such text as "[dbo].[Orders]".
  if (!node.ok() || node->kind == Node::Kind::kLiteral) return Json(text);
  return Evaluate(*node, scope);
}

}  // namespace

Json ArmScope::Resolve(const Json& value, std::string& path, const Fallback& fallback) const {
  if (value.is_string()) {
    Result<Json> result = ResolveString(value.get_ref<const std::string&>(), *this);
    return result.ok() ? result.MoveValueUnsafe() : fallback(path, value, result.status());
  }
  if (!value.is_structured()) return value;
  Json resolved(value.type());
  if (value.is_object()) resolved.get_ref<Json::object_t&>().reserve(value.size());
  const size_t own = path.size();
  for (auto part = value.begin(); part != value.end(); ++part) {
    path += value.is_object() ? "." + part.key() : fmt::format("[{}]", resolved.size());
    Json result = Resolve(*part, path, fallback);
    path.resize(own);
    if (value.is_array()) {
      resolved.push_back(std::move(result));
    } else if (!result.is_discarded()) {
      resolved[AsText(ResolveString(part.key(), *this).ValueOr(part.key()))] = std::move(result);
    }
  }
  return resolved;
}

Result<Json> ArmScope::Resolve(const Json& value) const {
  std::string path;
  Status status;
  Json resolved = Resolve(value, path, [&](const std::string&, const Json&, const Status& why) {
    status &= why;
    return Json();
  });
  ARROW_RETURN_NOT_OK(status);
  return resolved;
}

Result<std::string> ArmScope::ResolveName(const Json& value) const {
  naming_ = true;
  const Result<Json> name = Resolve(value);
  naming_ = false;
  return name.Map(AsText);
}

Result<std::shared_ptr<const Json>> ArmScope::Access(std::string_view accessor, std::string_view argument) const {
  // The entry holds this error while its definition is evaluated, which is how a cycle ends.
  const auto [entry, added] = known_.try_emplace(fmt::format("{} {} {}", naming_, accessor, LowerName(argument)),
                                                 BadUsage("the template defines {} by itself", Excerpt(argument)));
  if (added) {
    entry->second =
        Definition(accessor, argument).Map([](Json value) { return std::make_shared<const Json>(std::move(value)); });
  }
  return entry->second;
}

Result<Json> ArmScope::Definition(std::string_view accessor, std::string_view name) const {
  const Json* declared = FindMember(Member(template_, accessor), name);
  if (accessor == "variables") {
    if (declared == nullptr) return BadUsage("the template has no variable {}", Excerpt(name));
    Result<Json> value = Resolve(*declared);
    if (value.ok() || !naming_) return value;
    return Json(name);
  }
  // An export leaves "" for each secret, in its parameters file.
  const bool secret = declared != nullptr && SameName(AsText(Member(*declared, "type")), "secureString");
  const Json* given = FindMember(Member(given_, name), "value");
  if (given != nullptr && !(secret && AsText(*given).empty())) return *given;
  if (const Json* preset = declared != nullptr ? FindMember(*declared, "defaultValue") : nullptr) {
    Result<Json> value = Resolve(*preset);
    if (value.ok() || !naming_) return value;
  }
  if (naming_) return Json(name);
  return BadUsage("the template's parameter {} has no value", Excerpt(name));
}

}  // namespace towline::adf
