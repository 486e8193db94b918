#pragma once

#include <string>

#include "engine/report.h"

namespace towline::cli {

// Whole lines, for people.
std::string SummaryOf(const Report& report);
std::string NotesOf(const std::vector<std::string>& notes);
std::string TextOf(const PlanReport& plan);

}  // namespace towline::cli
