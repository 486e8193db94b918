// Types as users write them, in --type and in messages.
#pragma once

#include <string>
#include <string_view>

#include "types/canonical.h"

namespace towline {

// Takes "text", "bigint", "decimal(18,2)", "timestamptz" and the like, in any case. Fails with kUsage, listing them.
Result<Type> ParseTypeName(std::string_view name);

std::string TypeName(const arrow::DataType& type);

}  // namespace towline
