#pragma once

#include <optional>
#include <string>

#include "core/location.h"

namespace towline {

// As Location::Parse, but "@NAME" and "@NAME/path" are looked up in a YAML file: `file`, else towline/connections.yaml
// in the XDG config folder. No error quotes a value from that file.
Result<Location> ResolveLocation(const std::string& text, const std::optional<std::string>& file);

}  // namespace towline
