// The record batches of one Arrow IPC input, as they are stored and not yet validated. Errors do not name the input.
#pragma once

#include <arrow/record_batch.h>

#include <memory>
#include <vector>

#include "formats/format.h"

namespace arrow::ipc {
class RecordBatchFileReader;
}

namespace towline::ipc {

class WatchedStream;

// One thread uses it at a time.
class Input {
 public:
  // Tells the file form from the stream form by the first bytes, and reads the schema. An input that can be read by
  // position leaves out all but `columns`, unless that is empty.
  static Result<Input> Open(const InputFile& file, const std::vector<int>& columns = {});

  std::shared_ptr<arrow::Schema> schema() const;

  // The file form can be read by position, unless it comes through a pipe.
  bool positioned() const { return file_ != nullptr; }
  int batch_count() const;
  Result<int64_t> CountRows();
  Result<Rows> ReadAt(int position);

  // For the other inputs. Null at the end, and an error if that is not where the writer ended.
  Result<Rows> ReadNext();
  int64_t bytes_read() const;

 private:
  Status CheckEnd();

  std::shared_ptr<arrow::ipc::RecordBatchFileReader> file_;
  std::shared_ptr<WatchedStream> bytes_;
  std::shared_ptr<arrow::RecordBatchReader> stream_;
  bool has_footer_ = false;
};

}  // namespace towline::ipc
