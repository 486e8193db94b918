#include "connectors/registry.h"

#include <algorithm>
#include <array>

#include "connectors/files/files.h"
#include "connectors/postgres/postgres.h"
#include "connectors/sqlite/sqlite.h"

namespace towline {
namespace {

constexpr std::array kConnectors = {
    Connector{"", false, true, OpenFileSource, OpenFileSink, FileSourceName},
    Connector{"file", false, true, OpenFileSource, OpenFileSink, FileSourceName},
    Connector{"postgres", true, false, OpenPostgresSource, OpenPostgresSink, PostgresSourceName},
    Connector{"postgresql", true, false, OpenPostgresSource, OpenPostgresSink, PostgresSourceName},
    Connector{"sqlite", true, true, OpenSqliteSource, OpenSqliteSink, SqliteSourceName},
};

}  // namespace

Result<const Connector*> ConnectorFor(const Location& location) {
  const auto* found = std::ranges::find(kConnectors, location.scheme(), &Connector::scheme);
  if (found != kConnectors.end()) return found;
  return BadUsage("there is no connector for {}: locations; use postgres://, sqlite:, a path or -", location.scheme());
}

}  // namespace towline
