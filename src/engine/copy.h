// The engine's front door: every front end calls these.
#pragma once

#include <stop_token>

#include "core/spec.h"
#include "engine/report.h"

namespace towline {

// Pins, plans, carries and commits. Where the report's status is an error, the target is as it was.
Report Copy(const CopySpec& spec, const std::stop_token& interrupt, Progress& progress);

// What Copy would do. The target may be left empty. Changes nothing.
Result<PlanReport> PlanCopy(const CopySpec& spec, const std::stop_token& interrupt);

}  // namespace towline
