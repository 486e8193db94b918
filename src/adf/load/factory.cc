#include "adf/factory.h"

#include <algorithm>
#include <filesystem>
#include <utility>

#include "adf/expressions/functions.h"
#include "adf/load/documents.h"
#include "adf/load/layout.h"
#include "adf/load/older_forms.h"

namespace towline::adf {
namespace {

namespace fs = std::filesystem;

constexpr int kSearchDepth = 6;
constexpr size_t kRootsShown = 8;

std::pair<ResourceKind, std::string> Key(const Resource& resource) { return {resource.kind, LowerName(resource.name)}; }

// Of two resources with one name neither can be trusted, unless they are the same.
void SortAndMerge(std::vector<Resource>& resources) {
  std::ranges::stable_sort(resources, {}, Key);
  std::vector<Resource> merged;
  for (Resource& resource : resources) {
    if (merged.empty() || Key(merged.back()) != Key(resource)) {
      merged.push_back(std::move(resource));
    } else if (Resource& first = merged.back(); !Equal(first.properties, resource.properties)) {
      first.broken &= BadUsage("{}: the {} {} is also defined, differently, at {}; remove one, or load one file",
                               first.place(), NameOf(first.kind), first.name, resource.place());
    }
  }
  resources = std::move(merged);
}

// A file that cannot be read stands as a broken resource, under the file's name.
Factory ReadFiles(const std::vector<FactoryFile>& files) {
  Factory factory;
  for (const FactoryFile& file : files) {
    Status status = ReadDocument(file.path, file.kind, factory);
    if (status.ok()) continue;
    factory.resources.push_back({file.kind.value_or(ResourceKind::kPipeline), file.path.stem().string(),
                                 file.path.string(), "$", nullptr, std::move(status)});
  }
  return factory;
}

Factory ReadFolder(const fs::path& root) {
  const std::vector<FactoryFile> layout = LayoutFiles(root);
  return ReadFiles(layout.empty() ? LooseFiles(root) : layout);
}

bool DefinesAnything(const Factory& factory) {
  return std::ranges::any_of(factory.resources, [](const Resource& resource) { return resource.json_path != "$"; });
}

void FindRoots(const fs::path& folder, int depth, std::vector<fs::path>& roots) {
  for (const fs::path& inner : Subfolders(folder)) {
    if (roots.size() > kRootsShown) return;
    if (DefinesAnything(ReadFolder(inner))) {
      roots.push_back(inner);
    } else if (depth < kSearchDepth) {
      FindRoots(inner, depth + 1, roots);
    }
  }
}

Result<Factory> Read(const fs::path& path) {
  std::error_code error;
  if (!fs::exists(path, error)) return BadUsage("there is no file or folder {}", path.string());
  if (!fs::is_directory(path, error)) {
    Factory factory;
    ARROW_RETURN_NOT_OK(ReadDocument(path, KindNamed(path.parent_path().filename().string()), factory));
    if (factory.resources.empty())
      return BadUsage("{} defines no pipeline, dataset, linked service or trigger", path.string());
    return factory;
  }

  Factory factory = ReadFolder(path);
  if (DefinesAnything(factory)) return factory;
  std::vector<fs::path> roots;
  if (LayoutFiles(path).empty()) FindRoots(path, 1, roots);
  if (roots.size() == 1) return ReadFolder(roots[0]);
  if (roots.empty() && !factory.resources.empty()) return factory;
  if (roots.empty()) {
    return BadUsage("{} holds no factory; name the folder that has pipeline/ in it, or an ARM template", path.string());
  }
  std::string names;
  for (size_t i = 0; i < roots.size(); ++i) names += "\n  " + (i < kRootsShown ? roots[i].string() : "...");
  return BadUsage("{} holds several factories; name one of them:{}", path.string(), names);
}

}  // namespace

std::string_view NameOf(ResourceKind kind) {
  constexpr std::string_view kNames[] = {"pipeline", "dataset", "linked service", "trigger", "data flow", "credential"};
  return kNames[std::to_underlying(kind)];
}

Result<Factory> Factory::Load(const std::string& path) {
  ARROW_ASSIGN_OR_RAISE(Factory factory, Read(path));
  std::error_code error;
  if (factory.name.empty()) factory.name = fs::canonical(path, error).stem().string();
  for (Resource& resource : factory.resources) {
    if (!resource.properties.is_object()) resource.broken &= BadUsage("{}: must be an object", resource.place());
    RewriteOlderForms(resource);
  }
  SortAndMerge(factory.resources);
  RewriteSlices(factory);
  SortAndMerge(factory.resources);
  return factory;
}

const Resource* Factory::Lookup(ResourceKind kind, std::string_view resource_name) const {
  const std::pair key(kind, LowerName(resource_name));
  const auto found = std::ranges::lower_bound(resources, key, {}, Key);
  return found != resources.end() && Key(*found) == key ? &*found : nullptr;
}

Result<const Resource*> Factory::Find(ResourceKind kind, std::string_view resource_name) const {
  const Resource* resource = Lookup(kind, resource_name);
  if (resource == nullptr) return BadUsage("the factory has no {} {}", NameOf(kind), Excerpt(resource_name));
  ARROW_RETURN_NOT_OK(resource->broken);
  return resource;
}

}  // namespace towline::adf
