// Which files of a folder make a factory.
#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "adf/factory.h"

namespace towline::adf {

struct FactoryFile {
  std::filesystem::path path;
  std::optional<ResourceKind> kind;  // What its folder says.
};

// Those in the folders of the git layout, in a fixed order. Empty where `root` has no such folders.
std::vector<FactoryFile> LayoutFiles(const std::filesystem::path& root);

// The JSON files directly in `root` and in its folder "factory", which is how an ARM export is laid out.
std::vector<FactoryFile> LooseFiles(const std::filesystem::path& root);

// Without hidden folders and links, in a fixed order.
std::vector<std::filesystem::path> Subfolders(const std::filesystem::path& folder);

}  // namespace towline::adf
