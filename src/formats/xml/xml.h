#pragma once

#include "formats/format.h"

namespace towline {

Result<std::unique_ptr<Source>> OpenXmlSource(ReadRequest request, RunContext& context);

}  // namespace towline
