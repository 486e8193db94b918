// Values to text.
#pragma once

#include "types/canonical.h"
#include "types/spelling.h"

namespace towline {

// Renders a column of any canonical type as utf8. NULL stays NULL.
Result<std::shared_ptr<arrow::StringArray>> RenderColumn(const Column& column, const Spelling& spelling = {});

}  // namespace towline
