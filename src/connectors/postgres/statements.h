// Cutting a script into statements that can each take parameters.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "connectors/sql/session.h"

namespace towline::postgres {

struct BoundStatement {
  std::string text;                // With $1, $2 and so on.
  std::vector<size_t> parameters;  // What each of those stands for.
};

// Looks for semicolons, @NAME and $N outside quotes and comments. An @ that names no parameter is an operator.
Result<std::vector<BoundStatement>> CutStatements(std::string_view script, const std::vector<SqlParameter>& parameters);

}  // namespace towline::postgres
