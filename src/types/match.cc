#include "types/match.h"

#include <arrow/util/string.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <span>

namespace towline {

std::optional<int> FindColumn(const std::vector<std::string>& names, std::string_view name) {
  const auto only = [&](auto matches) -> std::optional<int> {
    if (std::ranges::count_if(names, matches) != 1) return std::nullopt;
    return static_cast<int>(std::ranges::find_if(names, matches) - names.begin());
  };
  if (const auto exact = only([&](const std::string& other) { return other == name; })) return exact;
  return only([&](const std::string& other) { return arrow::internal::AsciiEqualsCaseInsensitive(other, name); });
}

Result<int> RequireColumn(const std::vector<std::string>& names, std::string_view name, std::string_view owner) {
  if (const auto position = FindColumn(names, name)) return *position;
  constexpr size_t kMostListed = 30;
  const auto listed = std::span(names).first(std::min(names.size(), kMostListed));
  return Failure("{} has no column {}; it has {}{}", owner, Excerpt(name), fmt::join(listed, ", "),
                 names.size() > kMostListed ? ", ..." : "");
}

Result<std::vector<int>> MatchColumns(const std::vector<std::string>& names, const std::vector<std::string>& wanted,
                                      std::string_view owner) {
  std::vector<int> positions;
  for (const std::string& name : wanted) {
    ARROW_ASSIGN_OR_RAISE(const int position, RequireColumn(names, name, owner));
    if (const auto earlier = std::ranges::find(positions, position); earlier != positions.end()) {
      return Failure("{} and {} are the same column of {}", Excerpt(wanted[earlier - positions.begin()]), Excerpt(name),
                     owner);
    }
    positions.push_back(position);
  }
  return positions;
}

}  // namespace towline
