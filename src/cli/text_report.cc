#include "cli/text_report.h"

#include <algorithm>

#include "cli/units.h"

namespace towline::cli {
namespace {

std::string_view MomentOf(const std::string& consistency) {
  if (consistency == "snapshot") return "one snapshot, shared by all readers";
  if (consistency == "single-query") return "one query, so one moment";
  if (consistency == "files") return "files that must not change meanwhile";
  return "no shared moment";
}

std::string SummaryOfTree(const Report& report) {
  std::string text = fmt::format("{} {} in {}", report.dry_run ? "Would copy" : "Copied", Bytes(report.bytes_written),
                                 Counted(report.files_written, "file"));
  if (!report.dry_run) text += fmt::format(", byte for byte, in {}", Duration(report.seconds));
  if (report.files_unchanged > 0) text += fmt::format("; {} unchanged", Grouped(report.files_unchanged));
  if (report.files_deleted > 0) {
    text += fmt::format("; {} {}", Grouped(report.files_deleted), report.dry_run ? "to delete" : "deleted");
  }
  if (report.files_moved > 0) text += fmt::format("; {} removed from the source", Grouped(report.files_moved));
  return text + ".\n";
}

std::string SizeOf(const PlanReport& plan) {
  if (plan.tree_files) return fmt::format("{} in {}", Bytes(plan.estimated_bytes), Counted(*plan.tree_files, "file"));
  if (plan.estimated_rows + plan.estimated_bytes == 0) return "empty, or not known before it is read";
  return fmt::format("about {}, {}", Counted(plan.estimated_rows, "row"), Bytes(plan.estimated_bytes));
}

}  // namespace

std::string SummaryOf(const Report& report) {
  if (report.whole_files) return SummaryOfTree(report);
  const std::string files = report.files_written > 0 ? fmt::format("{} in {}", Bytes(report.bytes_written),
                                                                   Counted(report.files_written, "file"))
                                                     : "";
  std::string text =
      fmt::format("Copied {} in {} ({} rows/s){}.\n", Counted(report.rows_written, "row"), Duration(report.seconds),
                  Short(static_cast<double>(report.rows_written) / report.seconds), files.empty() ? "" : ": " + files);
  if (report.rows_skipped > 0) text += fmt::format("Set aside {}.\n", Counted(report.rows_skipped, "bad row"));
  if (report.splits.size() < 2 || report.rows_read == 0) return text;
  const int64_t largest = std::ranges::max_element(report.splits, {}, &SplitReport::rows)->rows;
  return text + fmt::format("{} on {}, the largest with {:.1f}% of the rows: {}.\n",
                            Counted(std::ssize(report.splits), "split"), Counted(report.workers, "worker"),
                            100.0 * static_cast<double>(largest) / static_cast<double>(report.rows_read),
                            report.method);
}

std::string NotesOf(const std::vector<std::string>& notes) {
  std::string text;
  for (const std::string& note : notes) text += fmt::format("note: {}\n", note);
  return text;
}

std::string TextOf(const PlanReport& plan) {
  std::string text = fmt::format("Splits:     {}: {}\n", Grouped(std::ssize(plan.splits)), plan.method);
  text += fmt::format("Size:       {}\n", SizeOf(plan));
  text += fmt::format("Workers:    up to {}\nReads:      {}\n", plan.workers, MomentOf(plan.consistency));
  if (!plan.atomic_unit.empty()) text += fmt::format("Publishes:  {}\n", plan.atomic_unit);
  for (const auto& column : plan.columns) {
    text += fmt::format("{:12}{} {}\n", &column == plan.columns.data() ? "Columns:" : "", column.name, column.type);
  }

  constexpr size_t kMostShown = 40;
  constexpr int kBarWidth = 20;
  const auto size_of = [&](const Split& split) {
    return static_cast<double>(plan.estimated_rows > 0 ? split.estimated_rows : split.estimated_bytes);
  };
  double largest = 1;
  for (const Split& split : plan.splits) largest = std::max(largest, size_of(split));
  text += fmt::format("\n{:>5} {:>13} {:>9}  {:{}}  range\n", "split", "rows", "bytes", "", kBarWidth);
  for (size_t i = 0; i < std::min(plan.splits.size(), kMostShown); ++i) {
    const Split& split = plan.splits[i];
    text += fmt::format("{:>5} {:>13} {:>9}  {}  {}\n", i + 1, Grouped(split.estimated_rows),
                        Bytes(split.estimated_bytes), Bar(size_of(split) / largest, kBarWidth), split.range);
  }
  if (plan.splits.size() > kMostShown)
    text += fmt::format("and {} more; --json lists all\n", plan.splits.size() - kMostShown);
  return text + NotesOf(plan.notes);
}

}  // namespace towline::cli
