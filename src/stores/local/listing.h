#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <string>
#include <vector>

#include "core/status.h"

namespace towline::local {

struct ListedFile {
  std::string path;
  std::string relative_path;  // Below the folder that was named, or below a glob's first wildcard.
  int64_t bytes = 0;
  int64_t modified_ns = 0;
};

inline int64_t ModifiedNs(const struct stat& facts) {
  return (facts.st_mtim.tv_sec * 1'000'000'000) + facts.st_mtim.tv_nsec;
}

inline bool IsHiddenName(std::string_view name) { return name.starts_with('.') || name.starts_with('_'); }

enum class Hidden { kSkip, kTake };

// The files that a path, a folder or a glob (*, ?, [a-z], **) names, in natural order: "part-2" before "part-10".
// A hidden name that is spelled out is always taken. Anything that cannot be listed is an
// error, and so is a path or a glob that names nothing.
Result<std::vector<ListedFile>> ListFiles(const std::string& pattern, Hidden hidden);

// "-", or a path to a FIFO, a terminal or another device.
bool IsPipe(const std::string& path);

}  // namespace towline::local
