#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/sink.h"
#include "core/source.h"
#include "engine/columns.h"
#include "engine/report.h"
#include "types/reshape.h"

namespace towline {

// What is done to rows between a Reader and a Writer, in this order.
struct RowSteps {
  std::string where;             // For a source that cannot filter.
  std::optional<int64_t> limit;  // Likewise. Needs a single worker.
  Constants constants;
  Reshape reshape;
};

struct Transfer {
  Source& source;
  Sink& sink;
  Plan& plan;
  const RowSteps& steps;
  int workers = 1;
  bool ordered = false;
  RunContext& context;
  RunContext& sink_context;  // Stopped alone after Fault::kWidened, so that the source stays pinned.
};

// Carries every split to the sink, and returns receipts that are checked to cover the plan exactly once. Fills in the
// report's counts of what was read, also after an error.
Result<std::vector<Receipt>> RunTransfer(const Transfer& transfer, Progress& progress, Report& report);

}  // namespace towline
