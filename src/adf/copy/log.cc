#include "adf/copy/log.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "adf/connect/paths.h"
#include "adf/expressions/date_time.h"
#include "adf/guid.h"
#include "connectors/sql/text.h"
#include "stores/registry.h"

namespace towline::adf {
namespace {

constexpr size_t kMostFileBytes = 16 << 20;

// CSV quotes a field as SQL does a name.
std::string Field(std::string_view text) { return sql::QuoteName(text); }

}  // namespace

LogSettings LogSettings::Of(const Settings& copy) {
  if (const Settings log = copy.Child("logSettings"); log.Bool("enableCopyActivityLog", false)) {
    return {"logSettings", log.Child("logLocationSettings").Text("path"),
            log.Child("copyActivityLogSettings").Choice("logLevel", {"Warning", "Info"}) == "Info"};
  }
  for (const std::string_view key : {"logStorageSettings", "redirectIncompatibleRowSettings"}) {
    const Settings log = copy.Child(key);
    if (copy.Has(key)) return {key, log.Text("path"), log.Choice("logLevel", {"Warning", "Info"}) == "Info"};
  }
  return {};
}

const Json& LogSettings::ReferenceIn(const Json& activity) const {
  const Json& log = Member(activity, {"typeProperties", key});
  return Member(key == "logSettings" ? Member(log, "logLocationSettings") : log, "linkedServiceName");
}

Status CopyLog::Open(const LogSettings& settings, const ActivityCall& call) {
  if (settings.key.empty()) return Status::OK();
  redirects_ = settings.redirects();
  ARROW_ASSIGN_OR_RAISE(service_, call.services.Resolve(settings.ReferenceIn(call.activity), call.scope, call.stop));
  const std::string own = redirects_ ? "" : "copyactivity-logs/" + AsText(Member(call.activity, "name"));
  ARROW_ASSIGN_OR_RAISE(folder_, FolderPath(fmt::format("{}/{}/{}", settings.path, own, call.run_id)));
  return LocationIn(service_, folder_).status();
}

Status CopyLog::SkippedRow(const BadRow& row) {
  const std::string message = row.place.empty() ? row.reason : fmt::format("{}: {}", row.place, row.reason);
  return Add("Warning", "TabularRowSkip", row.row, message);
}

Status CopyLog::CopiedFile(std::string_view name) {
  ARROW_RETURN_NOT_OK(Add("Info", "FileRead", name, "The file was read."));
  return Add("Info", "FileWrite", name, "The file was written.");
}

Status CopyLog::Add(std::string_view level, std::string_view operation, std::string_view item,
                    std::string_view message) {
  if (folder_.empty()) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const std::string time,
                        FormatDateTime(DateTime::Utc(std::chrono::system_clock::now()), "yyyy-MM-dd HH:mm:ss.fffffff"));
  const std::scoped_lock lock(mutex_);
  lines_ += redirects_ ? fmt::format("{},{}\r\n", item, Field(message))
                       : fmt::format("{},{},{},{},{}\r\n", time, level, operation, Field(item), Field(message));
  return lines_.size() < kMostFileBytes ? Status::OK() : Write();
}

Status CopyLog::Flush() {
  const std::scoped_lock lock(mutex_);
  return folder_.empty() || (lines_.empty() && (written_ || redirects_)) ? Status::OK() : Write();
}

Status CopyLog::Write() {
  if (!redirects_) lines_.insert(0, "Timestamp,Level,OperationName,OperationItem,Message\r\n");
  const std::string text = std::exchange(lines_, "");
  written_ = true;
  RunContext context;
  ARROW_ASSIGN_OR_RAISE(const Location location,
                        LocationIn(service_, folder_ + NewGuid() + (redirects_ ? ".csv" : ".txt")));
  ARROW_ASSIGN_OR_RAISE(const Place place, OpenPlace(location, context));
  return At("the copy log", place.store->Put(place.key, text, {}, IfExists::kFail));
}

}  // namespace towline::adf
