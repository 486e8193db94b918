#include "stores/local/paths.h"

namespace towline::local {

bool IsPipe(const std::string& path) {
  if (path == "-" || path == "/dev/stdin" || path == "/dev/stdout") return true;
  struct stat facts{};
  return ::stat(path.c_str(), &facts) == 0 && !S_ISREG(facts.st_mode) && !S_ISDIR(facts.st_mode);
}

}  // namespace towline::local
