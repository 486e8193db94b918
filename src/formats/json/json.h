// JSON and JSON Lines.
#pragma once

#include "formats/format.h"

namespace towline {

Result<std::unique_ptr<Source>> OpenJsonSource(ReadRequest request, RunContext& context);
Result<std::unique_ptr<Encoding>> MakeJsonEncoding(const WriteRequest& request, RunContext& context);

}  // namespace towline
