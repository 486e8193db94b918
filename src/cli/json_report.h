#pragma once

#include <string>

#include "engine/report.h"

namespace towline::cli {

// What --json prints. Scripts rely on these field names.
std::string JsonOf(const Report& report);
std::string JsonOf(const PlanReport& plan);

}  // namespace towline::cli
