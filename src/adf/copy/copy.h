// The Copy activity.
#pragma once

#include "adf/activity.h"

namespace towline::adf {

ActivityResult RunCopy(const ActivityCall& call);
void CheckCopy(const Json& activity, Checker& checker);

}  // namespace towline::adf
