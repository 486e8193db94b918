// The resources that one JSON file holds.
#pragma once

#include <filesystem>
#include <optional>
#include <string_view>

#include "adf/factory.h"

namespace towline::adf {

// From a folder's name or the end of a resource type: "pipeline", "Pipelines", "datapipelines".
std::optional<ResourceKind> KindNamed(std::string_view name);

// Adds what the file defines, as written. A file that defines nothing of a factory adds nothing. `kind` is what its
// folder says. Fails where the file is not JSON.
Status ReadDocument(const std::filesystem::path& file, std::optional<ResourceKind> kind, Factory& factory);

// `declared` is {"NAME": {"type": ..., "value": ...}}.
void AddGlobalParameters(const Json& declared, Factory& factory);

}  // namespace towline::adf
