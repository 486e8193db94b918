#pragma once

#include "adf/check/findings.h"

namespace towline::adf {

// Checks findings.pipeline(), and not the pipelines that it calls.
void CheckPipeline(Findings& findings);

}  // namespace towline::adf
