// Making Arrow columns fit PostgreSQL columns, so that the server has nothing to round or cut.
#pragma once

#include "connectors/postgres/pg_type.h"
#include "types/canonical.h"

namespace towline::postgres {

// Whether Conform gives values whose binary form we can write. Else it gives text for the server to parse.
bool ConformsToBinary(const Type& from, const PgType& to);

// Casts exactly, and fails with kBadData where the server would change a value without a word. `same_type` says that
// the values were read from such a column.
Result<Column> Conform(const Column& column, const PgType& to, bool same_type);

}  // namespace towline::postgres
