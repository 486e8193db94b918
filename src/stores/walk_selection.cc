#include "stores/walk_selection.h"

#include <arrow/util/string.h>
#include <fnmatch.h>
#include <re2/re2.h>

#include <algorithm>
#include <bit>

#include "stores/local/paths.h"

namespace towline {
namespace {

constexpr std::string_view kAnyDepth = "**";

// As in .gitignore, a pattern with no '/' before its end is for a name at any depth.
Glob FilterGlob(std::string_view pattern) {
  const bool anchored = pattern.substr(0, pattern.size() - 1).contains('/');
  if (pattern.starts_with("./")) pattern.remove_prefix(2);
  return {anchored ? std::string(pattern) : fmt::format("{}/{}", kAnyDepth, pattern), /*hidden=*/true};
}

}  // namespace

bool HasWildcard(std::string_view text) { return text.find_first_of("*?[") != std::string_view::npos; }

Glob::Glob(std::string_view pattern, bool hidden) : hidden_(hidden) {
  for (const std::string_view step : arrow::internal::SplitString(pattern, '/')) {
    if (!step.empty()) steps_.emplace_back(step);
  }
  // Like "a/", "a/**" is the folder a and not a file of that name.
  folders_only_ = pattern.ends_with('/');
  for (; !steps_.empty() && steps_.back() == kAnyDepth; steps_.pop_back()) folders_only_ = true;
}

uint64_t Glob::WithSkippedDepths(uint64_t steps) const {
  for (size_t i = 0; i < steps_.size(); ++i) {
    if ((steps & Bit(i)) != 0 && steps_[i] == kAnyDepth) steps |= Bit(i + 1);
  }
  return steps;
}

uint64_t Glob::StepsAfter(std::string_view name) const {
  uint64_t steps = WithSkippedDepths(1);
  if (steps_.empty() && hidden_) return steps;
  while (!name.empty() && steps != 0) {
    const std::string part(name.substr(0, name.find('/')));
    const bool is_file = part.size() == name.size();
    name.remove_prefix(std::min(name.size(), part.size() + 1));
    const bool shown = hidden_ || !local::IsHiddenName(part);
    uint64_t next = 0;
    for (size_t i = 0; i <= steps_.size(); ++i) {
      if ((steps & Bit(i)) == 0) continue;
      if (i == steps_.size() || steps_[i] == kAnyDepth) {
        if (shown) next |= Bit(i);
      } else if (folders_only_ && is_file) {
        continue;
      } else if ((shown || local::IsHiddenName(steps_[i])) &&
                 (part == steps_[i] || ::fnmatch(steps_[i].c_str(), part.c_str(), 0) == 0)) {
        next |= Bit(i + 1);
      }
    }
    steps = WithSkippedDepths(next);
  }
  return steps;
}

bool Glob::ReachesAnyDepth(std::string_view folder) const {
  const uint64_t steps = StepsAfter(folder);
  for (size_t i = 0; i <= steps_.size(); ++i) {
    if ((steps & Bit(i)) != 0 && (i == steps_.size() || steps_[i] == kAnyDepth)) return true;
  }
  return false;
}

std::string Glob::NamePrefixIn(std::string_view folder) const {
  const uint64_t steps = StepsAfter(folder);
  if (!std::has_single_bit(steps) || steps == Bit(steps_.size())) return "";
  const std::string& step = steps_[std::countr_zero(steps)];
  return step.substr(0, step.find_first_of("*?[\\"));
}

Result<Selection> Selection::Make(std::string_view glob, const FileFilter& filter, bool hidden) {
  std::vector<std::string> patterns = filter.include;
  patterns.append_range(filter.exclude);
  if (std::ranges::contains(patterns, "")) return BadUsage("a pattern of --include or --exclude is empty");
  patterns.emplace_back(glob);
  for (const std::string& pattern : patterns) {
    if (std::cmp_less(std::ranges::count(pattern, '/'), Glob::kMostSteps - 1)) continue;
    return BadUsage("the pattern {} has too many folders", Excerpt(pattern));
  }
  const auto is_regex = [](const std::string& pattern) { return pattern.starts_with(kRegexMark); };
  Selection selection(Glob(glob, hidden || std::ranges::any_of(filter.include, is_regex)), filter);
  for (const std::string& pattern : filter.include) {
    if (!is_regex(pattern)) {
      selection.include_.push_back(FilterGlob(pattern));
      continue;
    }
    RE2::Options options(RE2::Latin1);
    options.set_dot_nl(true);
    options.set_log_errors(false);
    const auto& made =
        selection.expressions_.emplace_back(std::make_shared<RE2>(pattern.substr(kRegexMark.size()), options));
    if (!made->ok()) return BadUsage("--include {}: {}", Excerpt(pattern), made->error());
  }
  for (const std::string& pattern : filter.exclude) selection.exclude_.push_back(FilterGlob(pattern));
  return selection;
}

bool Selection::TakesName(std::string_view name) const {
  const auto matches = [&](const Glob& glob) { return glob.Matches(name); };
  const auto misses = [&](const auto& expression) {
    return name.empty() || name.ends_with('/') || !RE2::FullMatch(name, *expression);
  };
  if (std::ranges::any_of(expressions_, misses)) return false;
  return name.starts_with(filter_.prefix) && matches(glob_) && std::ranges::none_of(exclude_, matches) &&
         (include_.empty() || std::ranges::any_of(include_, matches));
}

bool Selection::TakesTime(int64_t modified_ns) const {
  return modified_ns >= filter_.modified_from_ns.value_or(INT64_MIN) &&
         (!filter_.modified_until_ns || modified_ns < *filter_.modified_until_ns);
}

bool Selection::Enters(std::string_view folder) const {
  return (folder.starts_with(filter_.prefix) || filter_.prefix.starts_with(folder)) && glob_.CanMatchBelow(folder) &&
         std::ranges::none_of(exclude_, [&](const Glob& glob) { return glob.Matches(folder); }) &&
         (include_.empty() ||
          std::ranges::any_of(include_, [&](const Glob& glob) { return glob.CanMatchBelow(folder); }));
}

std::string Selection::NamePrefixIn(std::string_view folder) const {
  if (filter_.prefix.size() <= folder.size()) return glob_.NamePrefixIn(folder);
  return filter_.prefix.substr(folder.size(), filter_.prefix.find('/', folder.size()) - folder.size());
}

}  // namespace towline
