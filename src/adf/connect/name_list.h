#pragma once

#include <cstdio>
#include <memory>
#include <string>
#include <vector>

#include "core/status.h"

namespace towline::adf {

// Names of files as FileFilter::list_path wants them: in a file. It has no name, so it is never left behind.
class NameList {
 public:
  static Result<NameList> Of(const std::vector<std::string>& names);

  // Good while it or a copy of it lasts.
  std::string path() const { return fmt::format("/proc/self/fd/{}", fileno(file_.get())); }

 private:
  std::shared_ptr<FILE> file_;
};

}  // namespace towline::adf
