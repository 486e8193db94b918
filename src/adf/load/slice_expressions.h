// Version 1's ways of naming a slice's time, as expressions of the parameters windowStart and windowEnd.
#pragma once

#include "adf/json.h"

namespace towline::adf {

// Rewrites "$$Text.Format('...', SliceStart)" and its kin, at any depth. Says whether there were any.
Result<bool> RewriteSliceFunctions(Json& value);

// Rewrites a dataset's "{Year}" and the like, which its partitionedBy defines. Says whether it had any.
Result<bool> RewritePartitionedBy(Json& type_properties);

}  // namespace towline::adf
