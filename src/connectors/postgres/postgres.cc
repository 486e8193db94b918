#include "connectors/postgres/postgres.h"

namespace towline {

Result<std::unique_ptr<Source>> OpenPostgresSource(const SourceSpec&, const SourceHints&, RunContext&) {
  return Failure("reading PostgreSQL is not built yet");
}

Result<std::unique_ptr<Sink>> OpenPostgresSink(const TargetSpec&, const std::string&, RunContext&) {
  return Failure("writing PostgreSQL is not built yet");
}

std::string PostgresSourceName(const SourceSpec& spec) { return spec.table; }

}  // namespace towline
