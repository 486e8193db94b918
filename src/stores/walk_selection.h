// Which names a glob and a FileFilter take. Names are relative, and a folder's ends in '/'.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "core/spec.h"

namespace re2 {
class RE2;
}

namespace towline {

// Starts a pattern of FileFilter::include that is a regular expression, for the bytes of a file's whole name. A file
// must match it as well as the globs, and may then be hidden.
inline constexpr std::string_view kRegexMark = "regex:";

bool HasWildcard(std::string_view text);

// Matches a name a folder at a time. What matches a folder matches all that is below it.
class Glob {
 public:
  static constexpr size_t kMostSteps = 62;

  // An empty pattern matches everything. Without `hidden`, a hidden name matches only a step that starts as one.
  Glob(std::string_view pattern, bool hidden);

  bool Matches(std::string_view name) const { return (StepsAfter(name) & Bit(steps_.size())) != 0; }
  bool CanMatchBelow(std::string_view folder) const { return StepsAfter(folder) != 0; }
  bool ReachesAnyDepth(std::string_view folder) const;

  // With what every matching name in the folder starts.
  std::string NamePrefixIn(std::string_view folder) const;

 private:
  static uint64_t Bit(size_t step) { return uint64_t{1} << step; }

  // The steps that can come next, one bit each. The bit past the last means that all have matched.
  uint64_t StepsAfter(std::string_view name) const;
  uint64_t WithSkippedDepths(uint64_t steps) const;

  std::vector<std::string> steps_;
  bool hidden_;
  bool folders_only_ = false;
};

class Selection {
 public:
  static Result<Selection> Make(std::string_view glob, const FileFilter& filter, bool hidden);

  bool TakesName(std::string_view name) const;
  bool TakesTime(int64_t modified_ns) const;

  // What a listing needs to know of a folder.
  bool Enters(std::string_view folder) const;
  bool WantsAllDepths(std::string_view folder) const { return glob_.ReachesAnyDepth(folder); }
  std::string NamePrefixIn(std::string_view folder) const;

 private:
  Selection(Glob glob, FileFilter filter) : glob_(std::move(glob)), filter_(std::move(filter)) {}

  Glob glob_;
  FileFilter filter_;
  std::vector<Glob> include_;
  std::vector<Glob> exclude_;
  std::vector<std::shared_ptr<const re2::RE2>> expressions_;
};

}  // namespace towline
