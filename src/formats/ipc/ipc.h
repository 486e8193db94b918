#pragma once

#include "formats/format.h"

namespace towline {

Result<std::unique_ptr<Source>> OpenIpcSource(ReadRequest request, RunContext& context);
Result<std::unique_ptr<Encoding>> MakeIpcEncoding(const WriteRequest& request, RunContext& context);

}  // namespace towline
