#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/status.h"

namespace towline {

// One piece of a source, as a plain value. Only the Source that planned it knows what the position fields mean.
struct Split {
  std::string range;  // For people: "pages 0 to 999", "id <= 20".
  int64_t estimated_rows = 0;
  int64_t estimated_bytes = 0;

  int64_t part = 0;  // Which file or partition.
  int64_t begin = 0;
  int64_t end = 0;
  std::string condition;

  // It can only be fetched from start to end (a view, a gzip file), so it is read with Source::OpenStream.
  bool streamed = false;
};

// Gives out a plan's splits, so that a plan need not be a finished list. One thread calls it at a time.
class SplitQueue {
 public:
  virtual ~SplitQueue() = default;
  virtual Result<std::optional<Split>> Next() = 0;
};

std::unique_ptr<SplitQueue> QueueOf(std::vector<Split> splits);

struct PlanRequest {
  int workers = 1;

  // The target keeps the source's order, so splits are planned in that order and are small. Else largest first.
  bool ordered = false;

  // How much of the source, in uncompressed bytes, to put in a split or a stream's block where the source is free to
  // choose. It does not depend on `workers`. In an ordered target each split ends a row group.
  int64_t split_bytes = 16 << 20;
};

struct Plan {
  // Together they hold every row once. They start in the queue's order: when one runs, every earlier one is running
  // or done.
  std::unique_ptr<SplitQueue> splits;
  int64_t split_count = 0;
  int64_t estimated_rows = 0;
  int64_t estimated_bytes = 0;
  int64_t files = 0;  // The files connector fills this in.

  // Where it is known. A run that reads another number fails before it commits.
  std::optional<int64_t> exact_rows;

  std::string method;  // How it was cut and why, in a phrase: "page ranges of 3 partitions".

  // "snapshot" (readers share one), "single-query", "files" or "none".
  std::string consistency;

  // Fills in the queue, the count and the estimates.
  static Plan Of(std::vector<Split> splits, std::string method, std::string consistency);
};

}  // namespace towline
