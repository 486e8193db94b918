#pragma once

#include "types/canonical.h"

namespace towline {

// Converts without changing any value, or fails with kBadData, quoting the first value that would change. Text is
// read and written in the standard Spelling. Returns `column` itself where the types are equal.
Result<Column> CastExact(const Column& column, const Type& type);

}  // namespace towline
