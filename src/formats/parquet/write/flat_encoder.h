#pragma once

#include <parquet/schema.h>

#include <memory>

#include "formats/parquet/write/column_encoder.h"
#include "formats/parquet/write/pages.h"

namespace towline::parquet_format {

// Our own encoder, for a stored type that is neither nested nor null. It writes version 1 pages of about `page_bytes`,
// with a dictionary or PLAIN, which every reader knows. `framer` outlives it.
std::unique_ptr<ColumnEncoder> MakeFlatEncoder(const arrow::DataType& type, const parquet::ColumnDescriptor& column,
                                               int64_t page_bytes, PageFramer& framer);

}  // namespace towline::parquet_format
