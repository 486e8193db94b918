// Arrays as PostgreSQL spells them: {1,NULL,"a \"b\""}.
#pragma once

#include <arrow/array.h>

#include "types/canonical.h"

namespace towline::postgres {

Result<Column> RenderArrays(const arrow::ListArray& lists, char delimiter);

// The text of every element that is not NULL, in all rows and dimensions. It leaves checking the syntax to the server.
Result<Column> ElementsOfArrays(const arrow::StringArray& arrays, char delimiter);

}  // namespace towline::postgres
