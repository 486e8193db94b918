#pragma once

#include "adf/check/references.h"

namespace towline::adf {

void CheckPolicy(const Json& activity, Findings& findings);

// For an activity that the runner itself carries out.
void CheckControlFlow(const Json& activity, const Surroundings& around, Findings& findings);

}  // namespace towline::adf
