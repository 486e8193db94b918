#pragma once

#include "formats/format.h"

namespace towline {

Result<std::unique_ptr<Source>> OpenAvroSource(ReadRequest request, RunContext& context);
Result<std::unique_ptr<Encoding>> MakeAvroEncoding(const WriteRequest& request, RunContext& context);

}  // namespace towline
