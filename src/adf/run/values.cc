#include "adf/run/values.h"

#include <string>

namespace towline::adf {
namespace {

struct ValueType {
  std::string_view name;
  std::string_view other_name;
  std::string_view noun;
  bool (Json::*holds)() const noexcept;
  std::string_view empty;
};

constexpr ValueType kTypes[] = {
    {"String", "SecureString", "a string", &Json::is_string, "\"\""},
    {"Int", "Integer", "an integer", &Json::is_number_integer, "0"},
    {"Float", "Double", "a number", &Json::is_number, "0"},
    {"Bool", "Boolean", "true or false", &Json::is_boolean, "false"},
    {"Array", "Array", "a JSON array", &Json::is_array, "[]"},
    {"Object", "Object", "a JSON object", &Json::is_structured, "{}"},  // Real factories put arrays in these too.
};

Result<const ValueType*> TypeOf(const Json& declaration) {
  const std::string name = AsText(Member(declaration, "type"));
  for (const ValueType& type : kTypes) {
    if (name.empty() || SameName(name, type.name) || SameName(name, type.other_name)) return &type;
  }
  return BadUsage("{} is not a type; use String, SecureString, Int, Float, Bool, Array or Object", Excerpt(name));
}

}  // namespace

bool IsSecure(const Json& declaration) { return SameName(AsText(Member(declaration, "type")), "SecureString"); }

Result<Json> AsDeclared(const Json& value, const Json& declaration) {
  ARROW_ASSIGN_OR_RAISE(const ValueType* type, TypeOf(declaration));
  if (value.is_null() || (value.*type->holds)()) return value;
  if (type->name == "String") return Json(AsText(IsSecure(value) ? Member(value, "value") : value));
  if (value.is_string()) {
    const std::string_view text = Trimmed(value.get_ref<const std::string&>());
    if (text.empty()) return Json();
    Json parsed = ParseJson(type->name == "Bool" ? LowerName(text) : std::string(text)).ValueOr(Json());
    if ((parsed.*type->holds)()) return parsed;
  }
  if (type->name == "Int") {
    if (const Result<int64_t> whole = AsInteger(value, 0); whole.ok()) return Json(*whole);
  }
  return BadUsage("must be {}", type->noun);
}

Result<Json> BindParameters(const Json& declarations, const Json& given) {
  Json values = Json::object();
  for (const auto& [name, declaration] : declarations.items()) {
    const Json* value = FindMember(given, name);
    ARROW_ASSIGN_OR_RAISE(values[name],
                          At("parameter " + name,
                             AsDeclared(value != nullptr ? *value : Member(declaration, "defaultValue"), declaration)));
  }
  return values;
}

Result<Json> InitialValue(const Json& declaration) {
  ARROW_ASSIGN_OR_RAISE(const ValueType* type, TypeOf(declaration));
  ARROW_ASSIGN_OR_RAISE(Json value, AsDeclared(Member(declaration, "defaultValue"), declaration));
  if (value.is_null()) return ParseJson(type->empty);
  return value;
}

Status CheckAssignable(const Json& value, const Json& declaration) {
  ARROW_ASSIGN_OR_RAISE(const ValueType* type, TypeOf(declaration));
  if (value.is_null() || (value.*type->holds)()) return Status::OK();
  return BadUsage("it holds {}, and the value is of type {}; convert it, as with string(), int() or json()", type->noun,
                  value.type_name());
}

}  // namespace towline::adf
