#include "adf/connect/name_list.h"

#include <sys/mman.h>

namespace towline::adf {

Result<NameList> NameList::Of(const std::vector<std::string>& names) {
  FILE* file = ::fdopen(::memfd_create("names", MFD_CLOEXEC), "w");
  if (file == nullptr) return SystemError("make", "a list of files");
  NameList list;
  list.file_.reset(file, [](FILE* open) { static_cast<void>(std::fclose(open)); });
  for (const std::string& name : names) {
    if (name.find_first_of("\r\n") != std::string::npos)
      return Failure("the name {} holds a line break", Excerpt(name));
    if (std::fputs((name + '\n').c_str(), file) < 0) return SystemError("write", "a list of files");
  }
  if (std::fflush(file) != 0) return SystemError("write", "a list of files");
  return list;
}

}  // namespace towline::adf
