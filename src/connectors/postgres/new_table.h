// The columns of a table that is made for an Arrow schema.
#pragma once

#include <arrow/type.h>

#include <string>
#include <vector>

#include "connectors/postgres/table.h"

namespace towline::postgres {

// The type that a field's metadata names. Empty where it has none.
std::string NativeTypeOf(const arrow::Field& field);

// Each gets its native type where this server knows it and the field can hold it, else the type for its Arrow type.
// The connection must be outside a transaction.
Result<std::vector<TableColumn>> ColumnsFor(const arrow::Schema& schema, Connection& connection, RunContext& context);

// What goes in the brackets of CREATE TABLE, for a table that will be called `table_name`.
std::string ColumnDefinitions(const std::vector<TableColumn>& columns, const std::string& table_name);

}  // namespace towline::postgres
