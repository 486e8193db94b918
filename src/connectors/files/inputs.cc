#include "connectors/files/inputs.h"

#include <filesystem>

#include "stores/local/input.h"

namespace towline::files {

namespace fs = std::filesystem;

std::vector<InputFile> InputsOf(const std::vector<local::ListedFile>& listed) {
  std::vector<InputFile> inputs;
  inputs.reserve(listed.size());
  for (const local::ListedFile& file : listed) {
    inputs.push_back({.path = file.path, .bytes = file.bytes, .open = [file] { return local::OpenListedFile(file); }});
  }
  return inputs;
}

Status RefuseTableLayouts(const std::string& path, const std::vector<local::ListedFile>& files) {
  std::error_code ignored;
  if (fs::exists(fs::path(path) / "_delta_log", ignored)) {
    return Failure("{} is a Delta table, which cannot be read as a table yet", path);
  }
  if (!fs::is_directory(path, ignored)) return Status::OK();
  for (const local::ListedFile& file : files) {
    const std::string folders = fs::path(file.relative_path).parent_path().string();
    if (!folders.contains('=')) continue;
    return Failure(
        "{} keeps columns in folder names ({}), which cannot be read yet; a glob such as '{}' reads the files "
        "without those columns",
        path, folders, (fs::path(path) / "**" / "*").string() + fs::path(file.path).extension().string());
  }
  return Status::OK();
}

}  // namespace towline::files
