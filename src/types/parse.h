// Text to values.
#pragma once

#include "types/canonical.h"
#include "types/spelling.h"

namespace towline {

// Parses a utf8 column into a canonical type that is not nested. NULL stays NULL. Fails with kBadData, quoting the
// first value that the type cannot hold exactly.
Result<Column> ParseColumn(const arrow::StringArray& text, const Type& type, const Spelling& spelling = {});

}  // namespace towline
