// What an activity's settings refer to: through expressions, and by name.
#pragma once

#include <set>
#include <string>

#include "adf/check/findings.h"

namespace towline::adf {

// Activities are named in lower case.
struct Surroundings {
  const std::set<std::string>& all;
  std::set<std::string> earlier;  // Those that are sure to have ended.
  bool in_for_each = false;
  bool in_parallel = false;
  bool in_loop = false;
  bool in_branch = false;
};

// Neither looks into the activities within `activity`.
void CheckExpressions(const Json& activity, const Surroundings& around, Findings& findings);
void CheckReferences(const Json& activity, Findings& findings);

}  // namespace towline::adf
