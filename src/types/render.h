// Values to text.
#pragma once

#include "types/canonical.h"
#include "types/spelling.h"

namespace towline {

// Renders a column of any canonical type as utf8. NULL stays NULL. Values inside a list, map or struct keep the
// standard spelling. Fails with kBadData where the date format would lose part of a value.
Result<std::shared_ptr<arrow::StringArray>> RenderColumn(const Column& column, const Spelling& spelling = {});

}  // namespace towline
