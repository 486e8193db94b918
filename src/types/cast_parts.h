// What the parts of CastExact share. Each cast takes a column with at least one value that is not NULL.
#pragma once

#include <arrow/buffer.h>

#include "types/canonical.h"

namespace towline::cast {

// The error for a value that `type` cannot hold.
Status Misfit(const Column& column, int64_t row, const Type& type);

// The error for two types that have no values in common.
Status Unrelated(const Column& column, const Type& type);

// An array with the NULLs of `column`, and these buffers after the one that says so.
Result<Column> WithNullsOf(const arrow::Array& column, const Type& type, arrow::BufferVector buffers,
                           arrow::ArrayDataVector children = {});

// Booleans, integers, floats and decimals.
bool IsNumber(const arrow::DataType& type);
Result<Column> CastNumber(const Column& column, const Type& type);

// Dates, times, timestamps, durations and intervals.
bool IsTemporal(const arrow::DataType& type);
Result<Column> CastTemporal(const Column& column, const Type& type);

// To a list, map or struct: from one of those, or from text.
Result<Column> CastNested(const Column& column, const Type& type);

}  // namespace towline::cast
