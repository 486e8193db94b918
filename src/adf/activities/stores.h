// The activities that look at stores and databases, or change them, without copying.
#pragma once

#include "adf/activity.h"

namespace towline::adf {

ActivityResult RunLookup(const ActivityCall& call);
void CheckLookup(const Json& activity, Checker& checker);

ActivityResult RunGetMetadata(const ActivityCall& call);
void CheckGetMetadata(const Json& activity, Checker& checker);

ActivityResult RunValidation(const ActivityCall& call);
void CheckValidation(const Json& activity, Checker& checker);

ActivityResult RunDelete(const ActivityCall& call);
void CheckDelete(const Json& activity, Checker& checker);

ActivityResult RunScript(const ActivityCall& call);
void CheckScript(const Json& activity, Checker& checker);

ActivityResult RunStoredProcedure(const ActivityCall& call);
void CheckStoredProcedure(const Json& activity, Checker& checker);

}  // namespace towline::adf
