// Older spellings, rewritten so that the rest of the program knows one form.
#pragma once

#include "adf/factory.h"

namespace towline::adf {

void RewriteOlderForms(Resource& resource);

// Version 1 ran activities by slices of time, in the order that their datasets implied. This makes that explicit:
// dependsOn, the parameters windowStart and windowEnd, and a tumbling window trigger named PIPELINE_Trigger.
void RewriteSlices(Factory& factory);

}  // namespace towline::adf
