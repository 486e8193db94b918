// Finding the rows of a batch that cannot be carried.
#pragma once

#include <functional>
#include <string>

#include "core/bad_rows.h"
#include "core/batch.h"

namespace towline {

// Gives `carry` the rows in their order. Where it fails with kBadData, which must leave no trace, it gets each half in
// turn, and a single row that fails is set aside. Returns how many were.
Result<int64_t> Sift(const Rows& rows, const std::string& place, const std::function<Status(const Rows&)>& carry,
                     BadRows& bad_rows);

// For an error within `carry` that is not the fault of a row.
Status NotOfARow(const Status& status);

// The first row as a line of CSV, without a line end.
Result<std::string> CsvLineOf(const arrow::RecordBatch& rows);

}  // namespace towline
