// What the bindings put in an activity's place: a fixed output, or a program on this machine.
#pragma once

#include "adf/activity.h"

namespace towline::adf {

bool IsStandIn(const Json& binding);
ActivityResult RunStandIn(const ActivityCall& call);

}  // namespace towline::adf
