#include "connectors/postgres/load.h"

#include "connectors/sql/text.h"

namespace towline::postgres {

Status RequireEmpty(Connection& connection, const Table& table) {
  if (table.row_security) {
    return Failure("row-level security may hide rows that it already holds; use --mode append");
  }
  ARROW_ASSIGN_OR_RAISE(const Reply some, connection.Query(fmt::format("SELECT FROM {} LIMIT 1", table.name.quoted())));
  return some.rows.empty() ? Status::OK() : Failure("it already holds rows; use --mode append or --mode replace");
}

// Only frozen rows are seen by a snapshot that is older than the TRUNCATE.
std::string CopyFromStatement(const LoadTarget& target, const std::string& table, bool freeze) {
  return fmt::format("COPY {} ({}) FROM STDIN (FORMAT {}{})", table, sql::QuoteNames(NamesOf(target.columns)),
                     target.binary ? "binary" : "text", freeze ? ", FREEZE" : "");
}

Status RowsWereDropped(int64_t sent, int64_t stored) {
  return Failure("{} rows were sent but the server stored {}; a trigger or rule may have dropped some", sent, stored);
}

}  // namespace towline::postgres
