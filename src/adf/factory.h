// A factory's resources, whatever form they were saved in.
#pragma once

#include <string>
#include <vector>

#include "adf/json.h"

namespace towline::adf {

enum class ResourceKind { kPipeline, kDataset, kLinkedService, kTrigger, kDataFlow, kCredential };

// "linked service"
std::string_view NameOf(ResourceKind kind);

struct Resource {
  std::string place() const { return file + ": " + json_path; }

  ResourceKind kind = ResourceKind::kPipeline;
  std::string name;
  std::string file;       // For messages, with `json_path`.
  std::string json_path;  // Of `properties` in that file: "$.resources[3].properties".

  // In today's git form: ARM expressions are resolved, and older spellings of structure are rewritten.
  Json properties;

  Status broken;  // Why it cannot be used. The other resources can.
};

// Immutable once loaded.
struct Factory {
  // A git-layout folder, a Synapse workspace, an ARM export or a single file.
  static Result<Factory> Load(const std::string& path);

  // Ignores case. Fails where there is none, or it is broken.
  Result<const Resource*> Find(ResourceKind kind, std::string_view resource_name) const;

  // A broken one too. Null where there is none.
  const Resource* Lookup(ResourceKind kind, std::string_view resource_name) const;

  std::string name;
  Json global_parameters = Json::object();  // Values by name.
  std::vector<Resource> resources;          // Sorted by kind and name.
};

}  // namespace towline::adf
