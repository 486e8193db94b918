// Stand-ins for the few canonical types that Parquet lacks. CastExact converts both ways.
#pragma once

#include <arrow/type.h>

#include <memory>

namespace towline::parquet_format {

// At any depth: intervals become text, and timestamps in seconds become milliseconds.
std::shared_ptr<arrow::Field> StoredField(const std::shared_ptr<arrow::Field>& field);

// Turns the text that StoredField marked back into intervals.
std::shared_ptr<arrow::Field> RestoredField(const std::shared_ptr<arrow::Field>& field);

}  // namespace towline::parquet_format
