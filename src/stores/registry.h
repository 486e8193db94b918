#pragma once

#include "stores/store.h"

namespace towline {

bool IsStoreScheme(std::string_view scheme);

// Contacts nothing yet. A remote store comes Steadied. `context` outlives it.
Result<Place> OpenPlace(const Location& location, RunContext& context);

}  // namespace towline
