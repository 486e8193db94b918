#include "cli/json_report.h"

#include <cmath>
#include <nlohmann/json.hpp>

namespace towline::cli {
namespace {

using Json = nlohmann::ordered_json;

double Rounded(double seconds) { return std::round(seconds * 1e6) / 1e6; }

// A file's name need not be UTF-8.
std::string Dump(const Json& json) { return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n"; }

}  // namespace

std::string JsonOf(const Report& report) {
  Json splits = Json::array();
  for (const SplitReport& split : report.splits) {
    splits.push_back({{"range", split.range},
                      {"rows", split.rows},
                      {"bytes", split.bytes},
                      {"seconds", Rounded(split.seconds)},
                      {"worker", split.worker}});
  }
  // No row is ever set aside and no split kept from an earlier run, so those counts are zero.
  return Dump({{"run_id", report.run_id},
               {"status", report.status.ok() ? "succeeded" : "failed"},
               {"error", report.status.ok() ? Json() : Json(report.status.message())},
               {"rows_read", report.rows_read},
               {"rows_written", report.rows_written},
               {"rows_skipped", 0},
               {"files_read", report.files_read},
               {"files_written", report.files_written},
               {"bytes_read", report.bytes_read},
               {"bytes_written", report.bytes_written},
               {"seconds", Rounded(report.seconds)},
               {"workers", report.workers},
               {"method", report.method},
               {"consistency", report.consistency},
               {"atomic_unit", report.atomic_unit},
               {"splits_reused", 0},
               {"advice", Json::array()},
               {"notes", report.notes},
               {"splits", std::move(splits)}});
}

std::string JsonOf(const PlanReport& plan) {
  Json columns = Json::array();
  for (const auto& column : plan.columns) columns.push_back({{"name", column.name}, {"type", column.type}});
  Json splits = Json::array();
  for (const Split& split : plan.splits) {
    splits.push_back(
        {{"range", split.range}, {"estimated_rows", split.estimated_rows}, {"estimated_bytes", split.estimated_bytes}});
  }
  return Dump({{"method", plan.method},
               {"consistency", plan.consistency},
               {"atomic_unit", plan.atomic_unit.empty() ? Json() : Json(plan.atomic_unit)},
               {"workers", plan.workers},
               {"estimated_rows", plan.estimated_rows},
               {"estimated_bytes", plan.estimated_bytes},
               {"columns", std::move(columns)},
               {"notes", plan.notes},
               {"splits", std::move(splits)}});
}

}  // namespace towline::cli
