#include "formats/records/path.h"

#include <algorithm>
#include <charconv>

namespace towline::records {
namespace {

// After the opening bracket.
std::optional<Step> TakeBracketedStep(std::string_view& rest) {
  Step step;
  if (rest.starts_with('\'') || rest.starts_with('"')) {
    size_t at = 1;
    for (step.key.emplace(); at < rest.size() && rest[at] != rest[0]; ++at) {
      if (rest[at] == '\\' && at + 1 < rest.size()) ++at;
      *step.key += rest[at];
    }
    rest.remove_prefix(std::min(at + 1, rest.size()));
  } else if (rest.starts_with('*')) {
    rest.remove_prefix(1);
  } else {
    const auto [end, error] = std::from_chars(rest.begin(), rest.end(), step.index.emplace());
    if (error != std::errc()) return std::nullopt;
    rest = {end, rest.end()};
  }
  if (!rest.starts_with(']')) return std::nullopt;
  rest.remove_prefix(1);
  return step;
}

}  // namespace

Result<Path> ParsePath(std::string_view text, Dialect dialect) {
  const std::string_view marks = dialect == Dialect::kXml ? "[./" : "[.";
  std::string_view rest = text;
  if (rest == "$" || (rest.starts_with('$') && marks.contains(rest[1]))) rest.remove_prefix(1);
  Path path;
  while (!rest.empty()) {
    const char mark = marks.contains(rest[0]) ? rest[0] : '\0';
    if (mark != '\0') rest.remove_prefix(1);
    std::optional<Step> step;
    if (mark == '[') {
      step = TakeBracketedStep(rest);
    } else if (mark != '\0' || path.empty()) {
      const std::string_view key = rest.substr(0, rest.find_first_of(marks));
      rest.remove_prefix(key.size());
      if (!key.empty() && key != "*") step = Step{std::string(key)};
    }
    if (!step) return BadUsage("{} is not a path; write one like $.a.b[0]['c d']", Excerpt(text));
    path.push_back(*std::move(step));
  }
  return path;
}

std::string SpellStep(std::string_view key) {
  if (!key.empty() && key.find_first_of(".[/* '\\") == std::string_view::npos) return "." + std::string(key);
  std::string step = "['";
  for (const char c : key) step += c == '\'' || c == '\\' ? std::string{'\\', c} : std::string{c};
  return step + "']";
}

}  // namespace towline::records
