#include "adf/load/layout.h"

#include <algorithm>
#include <string>

#include "adf/load/documents.h"

namespace towline::adf {
namespace {

namespace fs = std::filesystem;

template <typename Wanted>
std::vector<fs::path> Entries(const fs::path& folder, Wanted wanted) {
  std::vector<fs::path> paths;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error); entry != fs::directory_iterator(); entry.increment(error)) {
    if (!entry->path().filename().string().starts_with('.') && wanted(*entry)) paths.push_back(entry->path());
  }
  std::ranges::sort(paths);
  return paths;
}

void AddJsonFiles(const fs::path& folder, std::optional<ResourceKind> kind, std::vector<FactoryFile>& files) {
  const auto is_json = [](const fs::directory_entry& entry) {
    std::error_code error;
    return SameName(entry.path().extension().string(), ".json") && entry.is_regular_file(error);
  };
  for (const fs::path& path : Entries(folder, is_json)) files.push_back({path, kind});
  if (!kind) return;
  for (const fs::path& inner : Subfolders(folder)) AddJsonFiles(inner, kind, files);
}

void AddFactoryFolder(const fs::path& root, std::vector<FactoryFile>& files) {
  for (const fs::path& folder : Subfolders(root)) {
    if (SameName(folder.filename().string(), "factory")) AddJsonFiles(folder, std::nullopt, files);
  }
}

}  // namespace

std::vector<FactoryFile> LayoutFiles(const fs::path& root) {
  std::vector<FactoryFile> files;
  for (const fs::path& folder : Subfolders(root)) {
    if (const std::optional<ResourceKind> kind = KindNamed(folder.filename().string()))
      AddJsonFiles(folder, kind, files);
  }
  if (!files.empty()) AddFactoryFolder(root, files);
  return files;
}

std::vector<FactoryFile> LooseFiles(const fs::path& root) {
  std::vector<FactoryFile> files;
  AddJsonFiles(root, std::nullopt, files);
  AddFactoryFolder(root, files);
  return files;
}

std::vector<fs::path> Subfolders(const fs::path& folder) {
  return Entries(folder, [](const fs::directory_entry& entry) {
    std::error_code error;
    return entry.is_directory(error) && !entry.is_symlink(error) && entry.path().filename() != "node_modules";
  });
}

}  // namespace towline::adf
