// Finding columns by name.
#pragma once

#include <arrow/type.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/status.h"

namespace towline {

// The one column with exactly this name, else the one that differs only in ASCII case.
std::optional<int> FindColumn(const std::vector<std::string>& names, std::string_view name);

// As FindColumn. The error lists the columns that `owner` ("the source") has.
Result<int> RequireColumn(const std::vector<std::string>& names, std::string_view name, std::string_view owner);

// The position in `names` of each of `wanted`. Fails where one is missing, or two are the same column.
Result<std::vector<int>> MatchColumns(const std::vector<std::string>& names, const std::vector<std::string>& wanted,
                                      std::string_view owner);

}  // namespace towline
