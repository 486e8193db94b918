#pragma once

#include "connectors/registry.h"
#include "core/spec.h"

namespace towline {

// Which connectors a copy goes through. Finding it touches no data.
struct Route {
  const Connector* from = nullptr;
  const Connector* to = nullptr;  // Null in a plan that names no target.
  bool whole_files = false;       // Files go to a folder, and no option asks for a change.
  int workers = 1;                // At most. A tree chooses its own.
};

// Refuses options that do not go with these connectors or with each other.
Result<Route> FindRoute(const CopySpec& spec);

}  // namespace towline
