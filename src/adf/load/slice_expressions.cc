#include "adf/load/slice_expressions.h"

#include <algorithm>
#include <functional>
#include <string>
#include <vector>

#include "adf/expressions/functions.h"

namespace towline::adf {
namespace {

// What a placeholder's inside, such as "0:yyyy" or "Year", becomes.
using Placeholder = std::function<Result<std::string>(std::string_view inside)>;

Result<std::string> Concatenation(std::string_view pattern, const Placeholder& placeholder) {
  std::string expression = "@concat(";
  std::string plain;
  while (!pattern.empty()) {
    const bool doubled = pattern.starts_with("{{") || pattern.starts_with("}}");
    if (doubled || pattern[0] != '{') {
      plain += pattern[0];
      pattern.remove_prefix(doubled ? 2 : 1);
      continue;
    }
    const size_t close = pattern.find('}');
    if (close == std::string_view::npos) return BadUsage("a {{ is not closed");
    ARROW_ASSIGN_OR_RAISE(const std::string part, placeholder(pattern.substr(1, close - 1)));
    expression += fmt::format("{}, {}, ", Quoted(plain), part);
    plain.clear();
    pattern.remove_prefix(close + 1);
  }
  return expression + Quoted(plain) + ")";
}

// Cuts at the commas outside parentheses.
std::vector<std::string_view> ArgumentsOf(std::string_view list) {
  std::vector<std::string_view> arguments;
  int depth = 0;
  size_t start = 0;
  for (size_t i = 0; i <= list.size(); ++i) {
    if (i < list.size()) depth += list[i] == '(' ? 1 : list[i] == ')' ? -1 : 0;
    if (i < list.size() && (list[i] != ',' || depth != 0)) continue;
    arguments.push_back(Trimmed(list.substr(start, i - start)));
    start = i + 1;
  }
  return arguments;
}

// `owner` is "pipeline().parameters" or "dataset()".
Result<std::string> TimeOf(std::string_view text, std::string_view owner) {
  constexpr int kMaxCalls = 20;
  if (SameName(text, "WindowStart") || SameName(text, "SliceStart")) return fmt::format("{}.windowStart", owner);
  if (SameName(text, "WindowEnd") || SameName(text, "SliceEnd")) return fmt::format("{}.windowEnd", owner);
  const size_t open = text.find("s(");
  const size_t unit = std::string_view("Date.Add").size();
  if ((text.starts_with("Date.Add") || text.starts_with("Time.Add")) && open != std::string_view::npos &&
      text.ends_with(')') && std::ranges::count(text, '(') < kMaxCalls) {
    const std::vector<std::string_view> arguments = ArgumentsOf(text.substr(open + 2, text.size() - open - 3));
    if (const Result<int64_t> count = AsInteger(arguments.back(), 0); arguments.size() == 2 && count.ok()) {
      ARROW_ASSIGN_OR_RAISE(const std::string time, TimeOf(arguments[0], owner));
      return fmt::format("addToTime({}, {}, {})", time, *count, Quoted(text.substr(unit, open - unit)));
    }
  }
  return BadUsage("{} is not supported; write the value as an expression of the parameter windowStart", Excerpt(text));
}

std::string Formatted(std::string_view time, std::string_view pattern) {
  return fmt::format("formatDateTime({}, {})", time, Quoted(pattern));
}

Result<std::string> Translated(std::string_view text) {
  constexpr std::string_view kOwner = "pipeline().parameters";
  constexpr std::string_view kFormat = "Text.Format(";
  if (!text.starts_with(kFormat)) return TimeOf(text, kOwner).Map([](const std::string& time) { return "@" + time; });

  text = Trimmed(text.substr(kFormat.size()));
  std::string pattern;
  size_t at = 1;
  for (; at < text.size() && text[at] != '\''; ++at) {
    if (text[at] == '\\' && at + 1 < text.size()) ++at;
    pattern += text[at];
  }
  if (!text.starts_with('\'') || at >= text.size() || !text.ends_with(')'))
    return BadUsage("Text.Format is not well formed");
  // The first is what lies between the pattern and its comma.
  const std::vector<std::string_view> arguments = ArgumentsOf(text.substr(at + 1, text.size() - at - 2));
  return Concatenation(pattern, [&](std::string_view inside) -> Result<std::string> {
    const size_t colon = std::min(inside.find(':'), inside.size());
    const int64_t index = AsInteger(inside.substr(0, colon), -1).ValueOr(-1);
    if (index < 0 || index >= std::ssize(arguments) - 1)
      return BadUsage("Text.Format has no argument for {}", Excerpt(inside));
    ARROW_ASSIGN_OR_RAISE(const std::string time, TimeOf(arguments[index + 1], kOwner));
    return Formatted(time, colon < inside.size() ? inside.substr(colon + 1) : "G");
  });
}

}  // namespace

Result<bool> RewriteSliceFunctions(Json& value) {
  if (value.is_string()) {
    const std::string text = AsText(value);
    if (!text.starts_with("$$") || text == "$$FILEPATH" || text.starts_with("$$COLUMN:")) return false;
    ARROW_ASSIGN_OR_RAISE(value, Translated(Trimmed(std::string_view(text).substr(2))));
    return true;
  }
  if (!value.is_structured()) return false;
  bool any = false;
  for (Json& part : value) {
    ARROW_ASSIGN_OR_RAISE(const bool found, RewriteSliceFunctions(part));
    any |= found;
  }
  return any;
}

Result<bool> RewritePartitionedBy(Json& type_properties) {
  const Json parts = Member(type_properties, "partitionedBy");
  if (!parts.is_array()) return false;
  const auto placeholder = [&](std::string_view name) -> Result<std::string> {
    for (const Json& part : parts) {
      if (!SameName(AsText(Member(part, "name")), name)) continue;
      ARROW_ASSIGN_OR_RAISE(const std::string time, TimeOf(AsText(Member(part, {"value", "date"})), "dataset()"));
      return Formatted(time, AsText(Member(part, {"value", "format"})));
    }
    return BadUsage("partitionedBy does not define {}", Excerpt(name));
  };
  bool any = false;
  for (const char* key : {"folderPath", "fileName", "key", "prefix"}) {
    Json* path = FindMember(type_properties, key);
    if (path == nullptr || !path->is_string() || !AsText(*path).contains('{')) continue;
    ARROW_ASSIGN_OR_RAISE(*path, Concatenation(AsText(*path), placeholder));
    any = true;
  }
  EraseMember(type_properties, "partitionedBy");
  return any;
}

}  // namespace towline::adf
