#include <algorithm>
#include <chrono>
#include <iterator>
#include <limits>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "adf/expressions/date_time.h"
#include "adf/load/older_forms.h"
#include "adf/load/slice_expressions.h"

namespace towline::adf {
namespace {

namespace chrono = std::chrono;

constexpr const char* kWindowParameters[] = {"windowStart", "windowEnd"};

void DeclareWindow(Json& properties) {
  if (!properties["parameters"].is_object()) properties["parameters"] = Json::object();
  for (const char* name : kWindowParameters) properties["parameters"][name] = {{"type", "String"}};
}

std::string DatasetName(const Json& reference) { return LowerName(AsText(Member(reference, "referenceName"))); }

// The activity's own, or else that of what it writes.
const Json& ScheduleOf(const Json& activity, const Factory& factory) {
  if (const Json* own = FindMember(activity, "scheduler")) return *own;
  for (const Json& output : Member(activity, "outputs")) {
    const Result<const Resource*> dataset = factory.Find(ResourceKind::kDataset, DatasetName(output));
    if (dataset.ok()) return Member((*dataset)->properties, "availability");
  }
  return Member(activity, "scheduler");
}

// The bounds of slices: every `interval` units from an anchor, moved by an offset.
struct Grid {
  static Result<Grid> Of(const Json& schedule) {
    Grid grid{AsText(Member(schedule, "frequency"))};
    ARROW_ASSIGN_OR_RAISE(grid.interval, AsInteger(Member(schedule, "interval"), 1));
    if (grid.interval < 1) return BadUsage("the interval of its slices must be at least 1");
    const std::string anchor = AsText(Member(schedule, "anchorDateTime"));
    ARROW_ASSIGN_OR_RAISE(grid.anchor, ParseDateTime(anchor.empty() ? "0001-01-01" : anchor));
    ARROW_ASSIGN_OR_RAISE(grid.offset, AsTimespan(Member(schedule, "offset"), {}));
    if (chrono::abs(grid.offset) > chrono::years(1)) return BadUsage("the offset of its slices is more than a year");
    ARROW_RETURN_NOT_OK(AddToTime(grid.anchor, grid.interval, grid.unit).status());
    if (SameName(grid.unit, "Day") || SameName(grid.unit, "Week")) {
      grid.interval *= SameName(grid.unit, "Day") ? 24 : 7 * 24;
      grid.unit = "Hour";
    }
    return grid;
  }

  // The last bound at or before `time`, or with `up` the first at or after it.
  Result<std::string> Round(const Json& written, bool up) const {
    ARROW_ASSIGN_OR_RAISE(const DateTime given, ParseDateTime(AsText(written)));
    const auto time = given.time - offset;
    const chrono::seconds length =
        SameName(unit, "Month") ? chrono::months(1) : chrono::seconds(SameName(unit, "Hour") ? 3600 : 60);
    // Months differ in length, so the search starts before the estimate.
    for (int64_t step = (time - anchor.time) / (length * interval) - 2;; ++step) {
      ARROW_ASSIGN_OR_RAISE(const DateTime bound, AddToTime(anchor, step * interval, unit));
      ARROW_ASSIGN_OR_RAISE(const DateTime next, AddToTime(anchor, (step + 1) * interval, unit));
      if (up ? next.time >= time : next.time > time) return FormatDateTime({(up ? next : bound).time + offset, true});
    }
  }

  bool operator==(const Grid& other) const {
    return SameName(unit, other.unit) && interval == other.interval &&
           anchor.time + offset == other.anchor.time + other.offset;
  }

  std::string unit;
  int64_t interval = 1;
  DateTime anchor;
  chrono::milliseconds offset{};
};

Result<Json> TriggerOf(const Resource& pipeline, const Factory& factory) {
  const Json& activities = Member(pipeline.properties, "activities");
  ARROW_ASSIGN_OR_RAISE(const Grid grid, Grid::Of(ScheduleOf(activities[0], factory)));
  int64_t concurrency = std::numeric_limits<int64_t>::max();
  for (const Json& activity : activities) {
    ARROW_ASSIGN_OR_RAISE(const Grid own, Grid::Of(ScheduleOf(activity, factory)));
    if (own != grid) return BadUsage("its activities have different slices; move them to a pipeline for each schedule");
    ARROW_ASSIGN_OR_RAISE(const int64_t allowed, AsInteger(Member(activity, {"policy", "concurrency"}), 1));
    concurrency = std::min(concurrency, allowed);
  }

  Json timing = {{"frequency", grid.unit}, {"interval", grid.interval}, {"maxConcurrency", concurrency}};
  ARROW_ASSIGN_OR_RAISE(timing["startTime"], grid.Round(Member(pipeline.properties, "start"), false));
  // "9999-09-09" is how version 1 says never.
  if (const Json& end = Member(pipeline.properties, "end"); !end.is_null() && !AsText(end).starts_with("9999")) {
    ARROW_ASSIGN_OR_RAISE(timing["endTime"], grid.Round(end, true));
  }
  if (const Json* delay = FindMember(Member(activities[0], "policy"), "delay")) timing["delay"] = *delay;

  Json trigger = {{"type", "TumblingWindowTrigger"}, {"typeProperties", std::move(timing)}};
  trigger["pipeline"]["pipelineReference"] = {{"referenceName", pipeline.name}, {"type", "PipelineReference"}};
  if (FindMember(Member(pipeline.properties, "parameters"), kWindowParameters[0]) != nullptr) {
    for (const char* name : kWindowParameters) {
      trigger["pipeline"]["parameters"][name] = fmt::format("@trigger().outputs.{}Time", name);
    }
  }
  return trigger;
}

// An activity waits for those that write what it reads.
void OrderByDatasets(Json& activities) {
  for (Json& reader : activities) {
    Json needs = Json::array();
    for (const Json& writer : activities) {
      const bool feeds = std::ranges::any_of(Member(writer, "outputs"), [&](const Json& output) {
        return std::ranges::contains(Member(reader, "inputs"), DatasetName(output), DatasetName);
      });
      if (!feeds || &writer == &reader) continue;
      needs.push_back({{"activity", Member(writer, "name")}, {"dependencyConditions", Json::array({"Succeeded"})}});
    }
    reader.emplace("dependsOn", std::move(needs));
  }
}

Status RewritePipeline(Json& properties, const std::set<std::string>& sliced_datasets) {
  Json& activities = *FindMember(properties, "activities");
  ARROW_ASSIGN_OR_RAISE(bool uses_window, RewriteSliceFunctions(activities));
  OrderByDatasets(activities);
  for (Json& activity : activities) {
    for (const char* key : {"inputs", "outputs"}) {
      Json* references = FindMember(activity, key);
      if (references == nullptr || !references->is_array()) continue;
      // The others only said what to wait for.
      if (references->size() > 1) references->erase(references->begin() + 1, references->end());
      if (references->empty() || !sliced_datasets.contains(DatasetName(references->front()))) continue;
      uses_window = true;
      Json arguments;
      for (const char* name : kWindowParameters) arguments[name] = fmt::format("@pipeline().parameters.{}", name);
      references->front()["parameters"] = std::move(arguments);
    }
  }
  if (uses_window) DeclareWindow(properties);
  return Status::OK();
}

bool IsVersionOne(const Json& pipeline) {
  const Json& activities = Member(pipeline, "activities");
  if (!activities.is_array() || activities.empty() || !std::ranges::all_of(activities, &Json::is_object)) return false;
  return FindMember(pipeline, "start") != nullptr || FindMember(pipeline, "pipelineMode") != nullptr ||
         std::ranges::any_of(activities,
                             [](const Json& activity) { return FindMember(activity, "scheduler") != nullptr; });
}

// Version 1 named no linked service for a stored procedure: it ran where its output dataset is.
void LocateProcedures(Json& activities, const Factory& factory) {
  for (Json& activity : activities) {
    if (!SameName(AsText(Member(activity, "type")), "SqlServerStoredProcedure")) continue;
    if (const Json& outputs = Member(activity, "outputs"); outputs.is_array() && !outputs.empty()) {
      const Result<const Resource*> dataset = factory.Find(ResourceKind::kDataset, DatasetName(outputs[0]));
      if (dataset.ok())
        activity.emplace("linkedServiceName", Json(Member((*dataset)->properties, "linkedServiceName")));
    }
    Json* properties = FindMember(activity, "typeProperties");
    Json* parameters = properties != nullptr ? FindMember(*properties, "storedProcedureParameters") : nullptr;
    if (parameters == nullptr || !parameters->is_object()) continue;
    for (Json& parameter : *parameters) {
      if (!parameter.is_object()) parameter = Json{{"value", parameter}};
    }
  }
}

}  // namespace

void RewriteSlices(Factory& factory) {
  std::set<std::string> sliced_datasets;
  for (Resource& dataset : factory.resources) {
    Json* properties = FindMember(dataset.properties, "typeProperties");
    if (dataset.kind != ResourceKind::kDataset || properties == nullptr) continue;
    const Result<bool> sliced = RewritePartitionedBy(*properties);
    dataset.broken &= At(dataset.place() + ".typeProperties", sliced.status());
    if (!sliced.ValueOr(false)) continue;
    DeclareWindow(dataset.properties);
    sliced_datasets.insert(LowerName(dataset.name));
  }

  std::vector<Resource> triggers;
  for (Resource& pipeline : factory.resources) {
    if (pipeline.kind != ResourceKind::kPipeline || !IsVersionOne(pipeline.properties)) continue;
    pipeline.broken &= At(pipeline.place(), RewritePipeline(pipeline.properties, sliced_datasets));
    LocateProcedures(*FindMember(pipeline.properties, "activities"), factory);
    if (Member(pipeline.properties, "start").is_null()) continue;
    const Result<Json> trigger = At(pipeline.place(), TriggerOf(pipeline, factory));
    triggers.push_back({ResourceKind::kTrigger, pipeline.name + "_Trigger", pipeline.file, pipeline.json_path,
                        trigger.ValueOr(nullptr), trigger.status()});
  }
  std::ranges::move(triggers, std::back_inserter(factory.resources));
}

}  // namespace towline::adf
