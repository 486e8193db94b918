#include "adf/connect/settings.h"

#include <fmt/ranges.h>

#include <algorithm>

namespace towline::adf {

void Tell(Checker& checker, std::string_view path, const Status& status) {
  if (status.IsNotImplemented()) {
    checker.Unsupported(path, status.message());
  } else if (!status.ok()) {
    checker.Invalid(path, status.message());
  }
}

// Parsed JSON never holds a binary value.
bool IsUnknown(const Json& value) { return value.is_binary(); }

Json WithUnknowns(const Json& value) {
  if (value.is_object() && SameName(AsText(Member(value, "type")), "Expression")) {
    return WithUnknowns(Member(value, "value"));
  }
  if (!value.is_structured()) return HoldsExpression(value) ? Json::binary({}) : value;
  Json known = value.is_array() ? Json::array() : Json::object();
  for (const auto& item : value.items()) {
    (value.is_array() ? known.emplace_back() : known[item.key()]) = WithUnknowns(item.value());
  }
  return known;
}

bool IsAmong(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::any_of(names, [&](std::string_view other) { return SameName(name, other); });
}

bool Settings::Has(std::string_view name) const {
  const Json& value = (*this)[name];
  return value.is_string() ? !value.get_ref<const std::string&>().empty() : !value.empty();
}

std::string Settings::Text(std::string_view name) const {
  return IsUnknown((*this)[name]) ? kUnknownText : AsText((*this)[name]);
}

std::string Settings::FirstText(std::initializer_list<std::string_view> names) const {
  const auto* name = std::ranges::find_if(names, [&](std::string_view each) { return Has(each); });
  return name == names.end() ? "" : Text(*name);
}

std::optional<std::string> Settings::Stated(std::string_view name) const {
  const Json& value = (*this)[name];
  return value.is_null() || IsUnknown(value) ? std::nullopt : std::optional(AsText(value));
}

bool Settings::Bool(std::string_view name, bool absent) const {
  if (IsUnknown((*this)[name])) return absent;
  const Result<bool> value = At(name, AsBool((*this)[name], absent));
  Fail(value.status());
  return value.ValueOr(absent);
}

std::optional<int64_t> Settings::Count(std::string_view name) const {
  if (IsUnknown((*this)[name])) return std::nullopt;
  const Result<int64_t> value = At(name, AsInteger((*this)[name], 0));
  Fail(value.status());
  if (value.ValueOr(0) < 0) Fail(Failure("{} cannot be negative", name));
  return value.ValueOr(0) > 0 ? std::optional(*value) : std::nullopt;
}

std::string_view Settings::Choice(std::string_view name, std::initializer_list<std::string_view> choices) const {
  const std::string text = Stated(name).value_or("");
  if (text.empty()) return "";
  for (const std::string_view choice : choices) {
    if (SameName(text, choice)) return choice;
  }
  Fail(Unsupported("{} is {}; towline takes {}", name, Excerpt(text), fmt::join(choices.begin(), choices.end(), ", ")));
  return "";
}

void Settings::Refuse(std::initializer_list<std::string_view> names) const {
  for (const std::string_view name : names) {
    if (Has(name)) Fail(Unsupported("the setting {} is not supported", name));
  }
}

void Settings::Fail(Status status) const {
  if (status_->ok()) *status_ = std::move(status);
}

}  // namespace towline::adf
