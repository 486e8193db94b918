#include "engine/route.h"

#include <algorithm>
#include <thread>

#include "connectors/files/files.h"
#include "connectors/files/target.h"
#include "stores/local/listing.h"

namespace towline {
namespace {

// More than this many connections is a load that a database's owner should choose.
constexpr int kMostDefaultConnections = 8;
constexpr int kMostDefaultWorkers = 32;

Status CheckSplit(const SplitSpec& split, bool database) {
  const bool keyed =
      split.kind == SplitKind::kRange || split.kind == SplitKind::kStride || split.kind == SplitKind::kHash;
  if (keyed && split.by.empty()) return BadUsage("--split range, stride and hash need --split-by");
  if (!keyed && !split.by.empty()) return BadUsage("--split-by goes with --split range, stride or hash");
  if (split.kind != SplitKind::kStride && (split.lower || split.upper)) {
    return BadUsage("--lower and --upper go with --split stride, and never filter; --where filters");
  }
  if (split.count && (split.kind == SplitKind::kNone || split.kind == SplitKind::kConditions)) {
    return BadUsage("--splits does not go with --split none or --split-where");
  }
  if (!database && (keyed || split.kind == SplitKind::kConditions)) {
    return BadUsage("files are split by position; --split-by and --split-where are for databases");
  }
  return Status::OK();
}

Status CheckSource(const SourceSpec& source, const Connector& connector) {
  if (!connector.database) {
    if (!source.query.empty()) return BadUsage("--query is for a database source; files take --select and --where");
    if (!source.table.empty()) return BadUsage("--table is for a database source; --to-table names the target's table");
  } else if (source.table.empty() == source.query.empty()) {
    return BadUsage("give either --table or --query to say what to read from {}", source.location.display());
  } else if (source.file != FileOptions()) {
    return BadUsage("{} is not a file, so file options do not apply to it", source.location.display());
  }
  return CheckSplit(source.split, connector.database);
}

Status CheckTargetOptions(const CopySpec& spec, const Route& route) {
  const TargetSpec& target = spec.target;
  if (route.to->database) {
    if (target.file == FileOptions()) return Status::OK();
    return BadUsage("{} is not a file, so file options do not apply to it", target.location.display());
  }
  if (!target.table.empty()) return BadUsage("--to-table is for a database target");
  if (target.mode != Mode::kReplace) return Status::OK();
  return files::CheckReplaceable(target.location, spec.source.location);
}

bool CopiesWholeFiles(const CopySpec& spec, const Route& route) {
  const SourceSpec& source = spec.source;
  if (route.from->database || route.to == nullptr || route.to->database) return false;
  return IsFolderTarget(spec.target.location) && !local::IsPipe(std::string(source.location.path())) &&
         source.file == FileOptions() && spec.target.file == FileOptions() && source.select.empty() &&
         source.where.empty() && !source.limit && spec.renames.empty() && spec.retypes.empty();
}

std::string_view ServerOf(const Location& location) {
  std::string_view address = location.display();
  address.remove_prefix(address.find("//") + 2);
  address = address.substr(0, address.find('/'));
  return address.substr(address.find('@') + 1);
}

Result<int> MostWorkers(const CopySpec& spec, const Route& route) {
  const bool from_server = !route.from->local;
  const bool to_server = route.to != nullptr && !route.to->local;
  const int cores = static_cast<int>(std::thread::hardware_concurrency());
  const int workers = spec.parallel.value_or(
      std::clamp(cores, 2, from_server || to_server ? kMostDefaultConnections : kMostDefaultWorkers));
  if (!spec.max_connections || !(from_server || to_server)) return workers;
  const bool one_server = from_server && to_server && ServerOf(spec.source.location) == ServerOf(spec.target.location);
  if (one_server && *spec.max_connections < 2) return BadUsage("a copy within one server needs --max-connections 2");
  return std::min(workers, *spec.max_connections / (one_server ? 2 : 1));
}

}  // namespace

Result<Route> FindRoute(const CopySpec& spec) {
  Route route;
  ARROW_ASSIGN_OR_RAISE(route.from, ConnectorFor(spec.source.location));
  ARROW_RETURN_NOT_OK(CheckSource(spec.source, *route.from));
  if (!spec.target.location.display().empty()) {
    ARROW_ASSIGN_OR_RAISE(route.to, ConnectorFor(spec.target.location));
    ARROW_RETURN_NOT_OK(CheckTargetOptions(spec, route));
  }
  route.whole_files = CopiesWholeFiles(spec, route);
  ARROW_ASSIGN_OR_RAISE(route.workers, MostWorkers(spec, route));
  // The first rows of files are those that one worker meets first.
  if (spec.source.limit && !route.from->database) route.workers = 1;
  return route;
}

}  // namespace towline
