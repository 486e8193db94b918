// The activities that call a web service.
#pragma once

#include "adf/activity.h"

namespace towline::adf {

ActivityResult RunWebActivity(const ActivityCall& call);
ActivityResult RunWebHook(const ActivityCall& call);
void CheckWebCall(const Json& activity, Checker& checker);

ActivityResult RunAzureFunction(const ActivityCall& call);
void CheckAzureFunction(const Json& activity, Checker& checker);

}  // namespace towline::adf
