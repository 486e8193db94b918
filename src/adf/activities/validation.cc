#include <algorithm>
#include <chrono>

#include "adf/activities/data.h"
#include "adf/activities/database.h"
#include "adf/activities/stores.h"
#include "adf/run/timing.h"

namespace towline::adf {
namespace {

using namespace std::chrono_literals;

struct Awaited {
  int64_t least_bytes = 0;
  std::optional<bool> children;
};

// What is still missing. Empty where nothing is.
Result<std::string> Examine(const Dataset& dataset, const Awaited& awaited, const ActivityCall& call, Json& output) {
  if (dataset.kind == DataKind::kTable) {
    ARROW_ASSIGN_OR_RAISE(const bool exists, TableExists(dataset.service, dataset.table, call));
    return exists ? "" : fmt::format("table {} does not exist", dataset.table);
  }
  RunContext context(call.stop);
  ARROW_ASSIGN_OR_RAISE(const Item item, FindItem(dataset, context));
  const std::string url = item.place.store->UrlOf(item.place.key);
  if (!item.entry) return url + " does not exist";
  output["itemName"] = NameOfKey(dataset.folder + dataset.file);
  if (!item.entry->is_folder()) {
    output["size"] = item.entry->bytes;
    if (awaited.least_bytes == 0 || item.entry->bytes >= awaited.least_bytes) return "";
    return fmt::format("{} has {} bytes, and minimumSize is {}", url, item.entry->bytes, awaited.least_bytes);
  }
  if (!awaited.children) return "";
  ARROW_ASSIGN_OR_RAISE(const std::vector<Entry> children, ChildrenOf(item));
  if (children.empty() != *awaited.children) return "";
  return url + (children.empty() ? " is empty" : " is not empty");
}

Result<Json> Validate(const ActivityCall& call) {
  ARROW_ASSIGN_OR_RAISE(const DatasetCall asked, ResolveDatasetCall(call));
  const Json& settings = asked.settings;
  ARROW_ASSIGN_OR_RAISE(const auto timeout, At("timeout", AsTimespan(Member(settings, "timeout"), 12h)));
  ARROW_ASSIGN_OR_RAISE(const int64_t sleep, At("sleep", AsInteger(Member(settings, "sleep"), 10)));
  const std::chrono::seconds pause(std::clamp<int64_t>(sleep, 1, INT32_MAX));
  Awaited awaited;
  ARROW_ASSIGN_OR_RAISE(awaited.least_bytes, At("minimumSize", AsInteger(Member(settings, "minimumSize"), 0)));
  if (const Json& children = Member(settings, "childItems"); !AsText(children).empty()) {
    ARROW_ASSIGN_OR_RAISE(awaited.children, At("childItems", AsBool(children, false)));
  }

  const auto deadline = std::chrono::steady_clock::now() + timeout;
  while (true) {
    Json output = {{"exists", true}};
    ARROW_ASSIGN_OR_RAISE(const std::string missing, Examine(asked.dataset, awaited, call, output));
    if (missing.empty()) return output;
    const auto now = std::chrono::steady_clock::now();
    if (now >= deadline) return Failure("the timeout has passed, and {}", missing);
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - now);
    ARROW_RETURN_NOT_OK(Sleep(std::min<std::chrono::milliseconds>(left, pause), call.stop));
  }
}

}  // namespace

ActivityResult RunValidation(const ActivityCall& call) { return ResultOf(Validate(call)); }

void CheckValidation(const Json& activity, Checker& checker) {
  CheckDatasetOf(activity, checker);
  const Json& timeout = Member(activity, {"typeProperties", "timeout"});
  if (HoldsExpression(timeout)) return;
  if (const auto read = AsTimespan(timeout, {}); !read.ok())
    checker.Invalid("typeProperties.timeout", read.status().message());
}

}  // namespace towline::adf
