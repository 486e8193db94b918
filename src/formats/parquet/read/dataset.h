// The files of one source as one table, whose rows are numbered from 0 through all of them.
#pragma once

#include <memory>
#include <mutex>
#include <set>
#include <vector>

#include "formats/format.h"
#include "formats/parquet/read/footer.h"

namespace towline::parquet_format {

struct RowGroup {
  int file = 0;
  int index = 0;  // In its file.
  int64_t first_row = 0;
  int64_t rows = 0;   // Never 0.
  int64_t bytes = 0;  // Of the selected columns, once decoded; an estimate.
};

struct OpenFile {
  std::shared_ptr<arrow::io::RandomAccessFile> bytes;
  std::shared_ptr<const Footer> footer;
  std::vector<int> fields;                              // For each column of the source, its place in the file.
  std::vector<std::shared_ptr<arrow::DataType>> types;  // And its type there.
};

class Dataset {
 public:
  // No file of `request` is a pipe.
  Dataset(ReadRequest request, RunContext& context) : request_(std::move(request)), context_(context) {}

  // Reads every footer. INT96 timestamps are taken as microseconds, as Spark writes them, unless `scan_int96` has their
  // values read to see. It may be called again while no file is open.
  Status Survey(bool scan_int96);

  // Any thread may call it.
  Result<OpenFile> Open(int file);

  const ReadRequest& request() const { return request_; }
  const std::string& path(int file) const { return request_.files[file].path; }
  const std::shared_ptr<arrow::Schema>& schema() const { return schema_; }
  const std::vector<RowGroup>& row_groups() const { return row_groups_; }
  int64_t rows() const { return row_groups_.empty() ? 0 : row_groups_.back().first_row + row_groups_.back().rows; }
  arrow::TimeUnit::type int96_unit(int column) const {
    return int96_nano_columns_.contains(column) ? arrow::TimeUnit::NANO : arrow::TimeUnit::MICRO;
  }

  // The position in row_groups() of the one that holds `row`.
  size_t RowGroupOf(int64_t row) const;

 private:
  Result<OpenFile> OpenFooter(int file);
  Result<std::shared_ptr<arrow::Schema>> FileSchema(int file, const Footer& footer) const;
  Status ReadFooters();
  Status ListRowGroups(int file, const Footer& footer);
  Status ScanInt96();

  ReadRequest request_;
  RunContext& context_;
  std::shared_ptr<arrow::Schema> schema_;
  std::vector<RowGroup> row_groups_;
  std::vector<std::vector<int>> fields_;  // For each file, as in OpenFile.
  std::set<int> int96_nano_columns_;
  bool has_int96_ = false;
  bool has_nested_int96_ = false;

  // Only the latest footer is kept: thousands would not fit, and workers move through the files together.
  std::mutex mutex_;
  int latest_file_ = -1;
  std::shared_ptr<const Footer> latest_footer_;
};

}  // namespace towline::parquet_format
