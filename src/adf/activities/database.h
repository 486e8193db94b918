// Running an activity's SQL.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "adf/activity.h"
#include "adf/connect/services.h"
#include "connectors/sql/session.h"

namespace towline::adf {

// Gives `work` a connection, within the run's budget. `timeout` is a timespan, or null for none.
Status WithSession(const Service& service, const Json& timeout, const ActivityCall& call,
                   const std::function<Status(SqlSession&)>& work);

// The "sql" that the bindings give in place of the activity's own, evaluated.
Result<std::optional<std::string>> BoundSql(const ActivityCall& call);

// From {"value": ..., "type": ...}, evaluated.
Result<SqlParameter> ParameterOf(std::string name, const Json& declaration);

// From storedProcedureParameters.
Result<std::vector<SqlParameter>> ArgumentsOf(const Json& declarations);

Result<bool> TableExists(const Service& service, const std::string& table, const ActivityCall& call);

}  // namespace towline::adf
