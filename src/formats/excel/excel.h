#pragma once

#include "formats/format.h"

namespace towline {

Result<std::unique_ptr<Source>> OpenExcelSource(ReadRequest request, RunContext& context);

}  // namespace towline
