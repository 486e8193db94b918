// libparquet cannot read a NULL in a list of fixed size, so it is told that the file has plain lists.
#pragma once

#include <parquet/metadata.h>

#include <span>

#include "types/canonical.h"

namespace towline::parquet_format {

// Changes the Arrow schema that `metadata` records, if one of the `types` to be read needs that. No other thread may be
// using `metadata`.
Status RecordPlainLists(const parquet::FileMetaData& metadata, std::span<const Type> types);

}  // namespace towline::parquet_format
