#include "cli/demo.h"

#include <arrow/util/io_util.h>

#include <algorithm>
#include <cstdio>
#include <filesystem>

#include "cli/text_report.h"
#include "cli/units.h"
#include "connectors/sql/text.h"
#include "connectors/sqlite/database.h"
#include "engine/copy.h"

namespace towline::cli {
namespace {

namespace fs = std::filesystem;
using sqlite::Database;

constexpr int kTrips = 300'000;
constexpr int kSplits = 8;

void Say(const std::string& text) {
  std::fputs(text.c_str(), stdout);
  std::fflush(stdout);
}

Status MakeTrips(Database& database) {
  ARROW_RETURN_NOT_OK(database.Execute(
      "CREATE TABLE trips(id INTEGER PRIMARY KEY, picked_up TIMESTAMP, zone INTEGER, fare DECIMAL(8,2), note TEXT)"));
  return database.Execute(fmt::format(R"(
      WITH RECURSIVE ids(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM ids WHERE id < {0})
      INSERT INTO trips SELECT id,
        CASE WHEN id % ({0} / 5) = 0 THEN datetime('2003-01-01', (id / ({0} / 5) - 1) || ' years')
             ELSE datetime('2024-01-01', (id * 7919 % 2678400) || ' seconds') END,
        1 + id * 31 % 263, (300 + id * 97 % 6000) / 100.0,
        CASE id % 4 WHEN 0 THEN NULL WHEN 1 THEN '' WHEN 2 THEN 'card' ELSE 'cash, "no receipt"' END
      FROM ids)",
                                      kTrips));
}

class Demo {
 public:
  Demo(fs::path folder, std::stop_token interrupt) : folder_(std::move(folder)), interrupt_(std::move(interrupt)) {}

  Status Run() {
    Say(fmt::format(
        "1. Making a SQLite table of {} taxi trips: one month, and five stray dates from 21 years before.\n",
        Grouped(kTrips)));
    ARROW_ASSIGN_OR_RAISE(const auto database,
                          Database::Open(folder_ / "trips.db", Database::Access::kCreate, interrupt_));
    ARROW_RETURN_NOT_OK(MakeTrips(*database));

    Say("\n2. Copying it to Parquet in 8 splits by pick-up time. A parallel copy lasts as long as its largest "
        "split.\n");
    ARROW_ASSIGN_OR_RAISE(const Report strides, CopyOut(SplitKind::kStride, "by-strides/"));
    ARROW_ASSIGN_OR_RAISE(const Report quantiles, CopyOut(SplitKind::kRange, "trips/"));
    ShowSideBySide(strides, quantiles);
    Say("\n   towline copy sqlite:trips.db trips/ --table trips --split-by picked_up --splits 8\n");
    const std::string summary = SummaryOf(quantiles);
    Say("   " + summary.substr(0, summary.find('\n') + 1));

    Say("\n3. Loading the Parquet files into a second database, and having SQLite compare the two tables.\n");
    return Check(*database);
  }

 private:
  Result<Report> Copy(const std::string& from, const std::string& to, CopySpec spec) const {
    ARROW_ASSIGN_OR_RAISE(spec.source.location, Location::Parse(from));
    ARROW_ASSIGN_OR_RAISE(spec.target.location, Location::Parse(to));
    Progress unwatched;
    Report report = towline::Copy(spec, interrupt_, unwatched);
    ARROW_RETURN_NOT_OK(report.status);
    return report;
  }

  Result<Report> CopyOut(SplitKind kind, const std::string& target) const {
    return Copy("sqlite:" + (folder_ / "trips.db").string(), folder_ / target,
                {.source = {.table = "trips", .split = {.kind = kind, .by = "picked_up", .count = kSplits}}});
  }

  static void ShowSideBySide(const Report& strides, const Report& quantiles) {
    const auto cell = [](const Report& report, size_t split) {
      const int64_t rows = split < report.splits.size() ? report.splits[split].rows : 0;
      const double share = static_cast<double>(rows) / kTrips;
      return fmt::format("{} {:>7} {:5.1f}%", Bar(share, 16), Grouped(rows), share * 100);
    };
    Say(fmt::format("\n   split   {:36}{}\n", "equal strides, minimum to maximum", "towline: sampled quantiles"));
    for (size_t split = 0; split < kSplits; ++split) {
      Say(fmt::format("   {:>5}   {}     {}\n", split + 1, cell(strides, split), cell(quantiles, split)));
    }
  }

  Status Check(Database& database) const {
    const std::string copy = (folder_ / "trips-again.db").string();
    ARROW_RETURN_NOT_OK(Copy(folder_ / "trips/", "sqlite:" + copy, {}));
    ARROW_RETURN_NOT_OK(database.Execute(fmt::format("ATTACH {} AS again", sql::QuoteText(copy))));
    ARROW_ASSIGN_OR_RAISE(const int64_t rows, database.QueryNumber("SELECT count(*) FROM again.trips"));
    ARROW_ASSIGN_OR_RAISE(
        const int64_t missing,
        database.QueryNumber("SELECT count(*) FROM (SELECT * FROM main.trips EXCEPT SELECT * FROM again.trips)"));
    if (rows != kTrips || missing != 0)
      return Failure("{} rows came back, and {} are missing or changed", rows, missing);
    Say(fmt::format("   All {} rows came back, each once and unchanged.\n", Grouped(rows)));
    return Status::OK();
  }

  fs::path folder_;
  std::stop_token interrupt_;
};

}  // namespace

Status RunDemo(const std::string& folder, const std::stop_token& interrupt) {
  if (folder.empty()) {
    ARROW_ASSIGN_OR_RAISE(const auto temporary, arrow::internal::TemporaryDir::Make("towline-demo-"));
    return Demo(temporary->path().ToString(), interrupt).Run();
  }
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) return Failure("cannot create {}: {}", folder, error.message());
  if (!fs::is_empty(folder, error)) return Failure("{} is not empty; name a new folder", folder);
  return Demo(fs::absolute(folder), interrupt).Run();
}

}  // namespace towline::cli
