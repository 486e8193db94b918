#pragma once

#include <memory>

#include "formats/parquet/read/dataset.h"

namespace towline::parquet_format {

// Reads splits whose `begin` and `end` are row numbers of the dataset.
std::unique_ptr<Reader> MakeRowRangeReader(Dataset& dataset, RunContext& context);

}  // namespace towline::parquet_format
