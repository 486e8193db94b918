#pragma once

#include "stores/store.h"

namespace towline::azure {

// Blob Storage and Data Lake Storage Gen2, both through the Blob API: az://CONTAINER[@ACCOUNT]/PATH, and
// abfss://CONTAINER@ACCOUNT.dfs.core.windows.net/PATH.
Result<Place> OpenPlace(const Location& location, RunContext& context);

}  // namespace towline::azure
