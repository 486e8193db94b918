#pragma once

#include "formats/format.h"

namespace towline {

Result<std::unique_ptr<Source>> OpenCsvSource(ReadRequest request, RunContext& context);
Result<std::unique_ptr<Encoding>> MakeCsvEncoding(const WriteRequest& request, RunContext& context);

}  // namespace towline
