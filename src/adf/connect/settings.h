// Reading settings with one body of code for `run`, which has evaluated them, and `check`, which cannot.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "adf/activity.h"

namespace towline::adf {

// For what Data Factory does and towline does not.
template <typename... Args>
Status Unsupported(fmt::format_string<Args...> format, Args&&... args) {
  return Status::NotImplemented(fmt::format(format, std::forward<Args>(args)...));
}

// Passes an error on as unsupported or as invalid.
void Tell(Checker& checker, std::string_view path, const Status& status);

// `value` with a mark in place of each expression.
Json WithUnknowns(const Json& value);
bool IsUnknown(const Json& value);

// The text of an unknown value.
inline constexpr const char* kUnknownText = "(expression)";

bool IsAmong(std::string_view name, std::initializer_list<std::string_view> names);

// One object's settings. Those that are null, empty or unknown count as absent. The first error is kept for the end.
class Settings {
 public:
  // `object` outlives it.
  explicit Settings(const Json& object) : object_(object), status_(std::make_shared<Status>()) {}

  // Shares the error.
  Settings Child(std::string_view name) const { return {Member(object_, name), status_}; }
  const Json& operator[](std::string_view name) const { return Member(object_, name); }

  // Also where it is unknown.
  bool Has(std::string_view name) const;

  // What is unknown gives some text, since it will not be absent.
  std::string Text(std::string_view name) const;
  std::string FirstText(std::initializer_list<std::string_view> names) const;

  // Tells "" from absent.
  std::optional<std::string> Stated(std::string_view name) const;

  bool Bool(std::string_view name, bool absent) const;
  std::optional<int64_t> Count(std::string_view name) const;  // Zero, which means "automatic", is absent too.

  // As `choices` spells it, or empty.
  std::string_view Choice(std::string_view name, std::initializer_list<std::string_view> choices) const;

  // Fails where any of them is set.
  void Refuse(std::initializer_list<std::string_view> names) const;

  void Fail(Status status) const;
  const Status& status() const { return *status_; }

 private:
  Settings(const Json& object, std::shared_ptr<Status> status) : object_(object), status_(std::move(status)) {}

  const Json& object_;
  std::shared_ptr<Status> status_;
};

}  // namespace towline::adf
