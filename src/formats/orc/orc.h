#pragma once

#include "formats/format.h"

namespace towline {

Result<std::unique_ptr<Source>> OpenOrcSource(ReadRequest request, RunContext& context);
Result<std::unique_ptr<Encoding>> MakeOrcEncoding(const WriteRequest& request, RunContext& context);

}  // namespace towline
