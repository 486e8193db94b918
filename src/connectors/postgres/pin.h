#pragma once

#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "connectors/postgres/connection.h"
#include "connectors/postgres/table.h"
#include "core/spec.h"

namespace towline::postgres {

// A table, view or query held at one moment by an open transaction, which other connections can join.
class Pin {
 public:
  static Result<std::unique_ptr<Pin>> Take(const SourceSpec& spec, RunContext& context);

  Pin(const SourceSpec& spec, RunContext& context) : spec_(spec), context_(context) {}

  Connection& connection() const { return *connection_; }
  const std::optional<Table>& table() const { return table_; }  // None for a query.
  const std::vector<TableColumn>& columns() const { return columns_; }
  const std::string& from() const { return from_; }
  const std::string& filter() const { return filter_; }  // --where, enclosed.
  bool exported() const { return !snapshot_.empty(); }

  // Runs SET LOCAL statements, now and on each connection that joins.
  Status AddSettings(const std::string& settings);

  // Mends the transaction after a read was cancelled or failed. The moment stays.
  Status Recover();

  // Another connection at the same moment, or at its own where none was exported. Any thread may call it.
  Result<std::unique_ptr<Connection>> Join(std::stop_token unwanted) const;

 private:
  Status FindSource();
  Status Begin();
  Status DescribeQuery(const Reply& reply);

  const SourceSpec& spec_;
  RunContext& context_;
  std::unique_ptr<Connection> connection_;
  std::optional<Table> table_;
  std::vector<TableColumn> columns_;
  std::string from_;
  std::string filter_;
  std::string settings_;
  std::string lock_;  // Empty where LOCK is not allowed.
  std::string snapshot_;
};

}  // namespace towline::postgres
