#include "cli/json_report.h"

#include <cmath>
#include <nlohmann/json.hpp>

namespace towline::cli {
namespace {

using Json = nlohmann::ordered_json;

double Rounded(double seconds) { return std::round(seconds * 1e6) / 1e6; }

// A file's name need not be UTF-8.
std::string Dump(const Json& json, int indent = -1) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

// Prints an object whose last fields are lists, an item a line: they can be too long to hold in memory as JSON.
class ObjectPrinter {
 public:
  ObjectPrinter(const Json& fields, std::FILE* out) : out_(out) {
    const std::string text = Dump(fields, 2);
    Print(text.substr(0, text.rfind('\n')));
  }

  ~ObjectPrinter() {
    Print("\n}\n");
    std::fflush(out_);
  }

  template <typename Items, typename ToJson>
  void AddList(std::string_view name, const Items& items, ToJson to_json) {
    Print(fmt::format(",\n  \"{}\": [", name));
    for (const auto& item : items) Print((&item == &items.front() ? "\n    " : ",\n    ") + Dump(to_json(item)));
    Print(items.empty() ? "]" : "\n  ]");
  }

 private:
  void Print(std::string_view text) { std::fwrite(text.data(), 1, text.size(), out_); }

  std::FILE* out_;
};

Json FilesOf(const Split& split) {
  Json files = Json::array();
  for (const FileRange& file : FilesOfSplit(split)) {
    Json& listed = files.emplace_back();
    listed["path"] = file.name;
    listed["offset"] = file.offset;
    listed["bytes"] = file.bytes;
  }
  return files;
}

}  // namespace

void PrintJson(const Report& report, const std::deque<PlannedChange>& changes, std::FILE* out) {
  // No row is ever set aside and no split kept from an earlier run, so those counts are zero.
  ObjectPrinter object({{"run_id", report.run_id},
                        {"status", report.status.ok() ? "succeeded" : "failed"},
                        {"error", report.status.ok() ? Json() : Json(report.status.message())},
                        {"dry_run", report.dry_run},
                        {"rows_read", report.rows_read},
                        {"rows_written", report.rows_written},
                        {"rows_skipped", report.rows_skipped},
                        {"files_read", report.files_read},
                        {"files_written", report.files_written},
                        {"files_unchanged", report.files_unchanged},
                        {"files_deleted", report.files_deleted},
                        {"files_moved", report.files_moved},
                        {"bytes_read", report.bytes_read},
                        {"bytes_written", report.bytes_written},
                        {"seconds", Rounded(report.seconds)},
                        {"workers", report.workers},
                        {"method", report.method},
                        {"consistency", report.consistency},
                        {"atomic_unit", report.atomic_unit},
                        {"splits_reused", 0},
                        {"advice", Json::array()},
                        {"notes", report.notes}},
                       out);
  object.AddList("splits", report.splits, [](const SplitReport& split) -> Json {
    return {{"range", split.range},
            {"rows", split.rows},
            {"bytes", split.bytes},
            {"seconds", Rounded(split.seconds)},
            {"worker", split.worker}};
  });
  if (!report.dry_run) return;
  object.AddList("changes", changes, [](const PlannedChange& change) -> Json {
    return {{"action", change.action}, {"path", change.name}};
  });
}

void PrintJson(const PlanReport& plan, std::FILE* out) {
  Json columns = Json::array();
  for (const auto& column : plan.columns) columns.push_back({{"name", column.name}, {"type", column.type}});
  ObjectPrinter object({{"method", plan.method},
                        {"consistency", plan.consistency},
                        {"atomic_unit", plan.atomic_unit.empty() ? Json() : Json(plan.atomic_unit)},
                        {"workers", plan.workers},
                        {"estimated_rows", plan.estimated_rows},
                        {"estimated_bytes", plan.estimated_bytes},
                        {"columns", std::move(columns)},
                        {"notes", plan.notes}},
                       out);
  object.AddList("splits", plan.splits, [&](const Split& split) {
    Json listed = {
        {"range", split.range}, {"estimated_rows", split.estimated_rows}, {"estimated_bytes", split.estimated_bytes}};
    if (plan.tree_files) listed["files"] = FilesOf(split);
    return listed;
  });
}

}  // namespace towline::cli
