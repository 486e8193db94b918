// Rows as an activity's output shows them.
#pragma once

#include "adf/json.h"
#include "connectors/sql/session.h"
#include "engine/copy.h"

namespace towline::adf {

// An array of objects. Dates and timestamps are ISO 8601 with a Z, and bytes are base64. A number that JSON's would
// change stays text.
Json JsonOfRows(const ResultSet& rows);

Result<ResultSet> ResultSetOf(const RowsInMemory& rows);

// Data Factory's interim type, such as "Int64".
std::string_view InterimTypeOf(const arrow::DataType& type);

}  // namespace towline::adf
