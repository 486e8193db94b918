#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <string>

namespace towline::local {

inline int64_t ModifiedNs(const struct stat& facts) {
  return (facts.st_mtim.tv_sec * 1'000'000'000) + facts.st_mtim.tv_nsec;
}

inline bool IsHiddenName(std::string_view name) { return name.starts_with('.') || name.starts_with('_'); }

// "-", or a path to a FIFO, a terminal or another device.
bool IsPipe(const std::string& path);

}  // namespace towline::local
