// What the engine tells its caller, as plain values.
#pragma once

#include <atomic>
#include <cstdint>
#include <string>
#include <vector>

#include "core/split.h"
#include "core/status.h"

namespace towline {

struct SplitReport {
  std::string range;
  int64_t rows = 0;
  int64_t bytes = 0;
  double seconds = 0;
  int worker = 0;
};

struct Report {
  std::string run_id;
  Status status;
  int64_t rows_read = 0;  // Those that pass the filter.
  int64_t rows_written = 0;
  int64_t files_read = 0;
  int64_t files_written = 0;
  int64_t bytes_read = 0;
  int64_t bytes_written = 0;
  double seconds = 0;
  int workers = 0;  // Those that took part.
  std::string method;
  std::string consistency;
  std::string atomic_unit;
  bool whole_files = false;  // Files were copied byte for byte, and rows not counted.
  std::vector<std::string> notes;
  std::vector<SplitReport> splits;  // In planned order.
};

struct PlanReport {
  struct PlannedColumn {
    std::string name;
    std::string type;
  };

  std::vector<PlannedColumn> columns;
  std::string method;
  std::string consistency;
  std::string atomic_unit;  // Where a target was named.
  int workers = 0;
  int64_t estimated_rows = 0;
  int64_t estimated_bytes = 0;
  std::vector<std::string> notes;
  std::vector<Split> splits;
};

// Written by a running copy, for another thread to look at.
struct Progress {
  enum class Phase { kPlanning, kCopying, kPublishing };

  std::atomic<Phase> phase = Phase::kPlanning;
  std::atomic<int64_t> rows = 0;
  std::atomic<int64_t> bytes = 0;

  // From 0 to 1, and negative where the source's size is not known.
  std::atomic<double> share_done = -1;
};

}  // namespace towline
