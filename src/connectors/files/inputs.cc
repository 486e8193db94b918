#include "connectors/files/inputs.h"

#include "stores/local/paths.h"
#include "stores/store_file.h"

namespace towline::files {

bool IsLocal(const Location& location) { return location.scheme().empty() || location.scheme() == "file"; }

bool IsPipe(const Location& location) { return IsLocal(location) && local::IsPipe(std::string(location.path())); }

Result<std::vector<Found>> FindTableFiles(const Place& place, const FileFilter& filter, RunContext& context) {
  ARROW_ASSIGN_OR_RAISE(std::vector<Found> found, FindAll(place, {.filter = filter}, context));
  const std::string url = place.store->UrlOf(place.key);
  const bool glob = place.key.find_first_of("*?[") != std::string::npos;
  if (found.empty()) return Failure("{} {}", url, glob ? "matches no file" : "holds no data files");
  if (glob || found.front().entry.key == place.key) return found;
  const std::string base = found.front().entry.key.substr(0, found.front().base_size);
  ARROW_ASSIGN_OR_RAISE(const std::optional<Entry> log, place.store->Stat(base + "_delta_log/"));
  if (log) return Failure("{} is a Delta table, which cannot be used as a table yet", url);
  return found;
}

Result<InputFile> InputOf(const Place& place, const Entry& entry, bool remote) {
  InputFile input{.path = place.store->UrlOf(entry.key), .bytes = entry.bytes};
  if (entry.bytes < 0) {
    ARROW_ASSIGN_OR_RAISE(input.pipe, place.store->OpenStream(entry));
  } else {
    input.open = [store = place.store, entry, remote] { return OpenStoreFile(store, entry, remote); };
  }
  return input;
}

}  // namespace towline::files
