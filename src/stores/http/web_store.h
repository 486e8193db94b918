#pragma once

#include "stores/store.h"

namespace towline {

// An http:// or https:// URL as a store that can only be read, and not listed. Keys are the URL's unescaped path. Its
// user, password and query go with every request and appear nowhere else.
Result<Place> OpenWeb(const Location& location, RunContext& context);

}  // namespace towline
