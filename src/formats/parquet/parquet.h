#pragma once

#include "formats/format.h"

namespace towline {

Result<std::unique_ptr<Source>> OpenParquetSource(ReadRequest request, RunContext& context);
Result<std::unique_ptr<Encoding>> MakeParquetEncoding(const WriteRequest& request, RunContext& context);

}  // namespace towline
