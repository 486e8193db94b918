// The columns of files that carry their own types: Parquet and Arrow IPC.
#pragma once

#include <arrow/type.h>

#include <memory>
#include <string>
#include <vector>

#include "types/canonical.h"

namespace towline {

// Finds the one schema under which several files are read. It keeps nothing of a file, so there may be any number.
class CommonColumns {
 public:
  // `select` is ReadRequest::select. Without it the first file gives the columns and their order, and every other file
  // must have the same ones; with it, only the selected columns matter.
  explicit CommonColumns(std::vector<std::string> select) : select_(std::move(select)) {}

  // Gives the position in `file` of each column of schema(). A type that differs from the earlier files' is widened
  // where one type holds both exactly; otherwise the error names the column and both files.
  Result<std::vector<int>> Add(const std::string& path, const arrow::Schema& file);

  // Of canonical types, with the "towline." metadata on which all files agree. Final after the last Add.
  std::shared_ptr<arrow::Schema> schema() const { return arrow::schema(fields_); }

 private:
  Result<std::vector<int>> Match(const std::string& path, const std::vector<std::string>& names) const;

  std::vector<std::string> select_;
  std::string first_path_;
  arrow::FieldVector fields_;
  std::vector<std::string> type_origins_;  // For each field, the file that last changed its type.
};

// Checks a column that a library decoded from a file (offsets, UTF-8, digits) and casts it exactly to `type`.
Result<Column> CheckAndCast(const Column& column, const Type& type);

}  // namespace towline
