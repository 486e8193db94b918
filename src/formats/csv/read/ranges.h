// Reads a plain file in byte ranges. A record belongs to the range in which it starts.
#pragma once

#include <condition_variable>
#include <mutex>
#include <optional>
#include <stop_token>
#include <vector>

#include "formats/csv/read/records.h"
#include "formats/format.h"

namespace towline::csv_read {

// A place in a file, and the tokenizer's state before the byte there.
struct Point {
  int64_t offset = 0;
  State state = State::kFieldStart;
};

// An open file, read as if its last line had a line end. One thread uses it at a time.
class PlainFile {
 public:
  // `memory` is the caller's, so that it serves one file after another.
  static Result<PlainFile> Open(std::shared_ptr<arrow::io::RandomAccessFile> file, std::string_view path,
                                const RecordShape& shape, std::vector<char>& memory, std::stop_token stop);

  int64_t size() const { return size_; }
  const Dialect& dialect() const { return shape_.dialect; }

  // Padded as the tokenizer needs it, and valid until the next call.
  Result<std::span<char>> Read(int64_t begin, int64_t end);

  // Scans to the end of the record that `from` is in, in constant memory. Where the record does not end before
  // `limit`, the result is where scanning stopped.
  struct RecordEnd {
    Point point;
    bool found = false;
  };
  Result<RecordEnd> FindRecordEnd(Point from, int64_t limit);

  // Visits the records that start from `begin`, where one does, up to `end`. Tells `passed` of each later start that
  // it reaches.
  Status Walk(int64_t begin, int64_t end, Records& records, const Records::Visit& visit,
              const std::function<void(int64_t)>& passed);

 private:
  PlainFile(std::shared_ptr<arrow::io::RandomAccessFile> file, std::string_view path, const RecordShape& shape,
            std::vector<char>& memory, std::stop_token stop)
      : file_(std::move(file)), path_(path), shape_(shape), memory_(&memory), stop_(std::move(stop)) {}

  Result<int64_t> LineAt(int64_t offset) const;

  std::shared_ptr<arrow::io::RandomAccessFile> file_;
  std::string_view path_;
  RecordShape shape_;
  std::vector<char>* memory_;
  std::stop_token stop_;
  int64_t stored_size_ = 0;
  int64_t size_ = 0;
};

// The ranges of one file, read once each. They may run at the same time, but none starts before the one before it.
//
// Whether a cut lies inside quotes depends on all that comes before it, so a range never guesses. It scans backwards
// from its cut, trying every state, until they all lead to the same one: usually a few quoted fields prove that. Where
// they do not, it scans back to the latest point that the range before it has reached.
class RangeChain {
 public:
  // Range i is from cuts[i] to cuts[i + 1]. They rise strictly, and a record starts at the first.
  explicit RangeChain(std::vector<int64_t> cuts);

  size_t RangeAt(int64_t begin) const;

  // Bad data is reported only when the ranges before are done, so that it is the first in the file.
  Status Read(size_t range, Result<PlainFile> file, Records& records, const Records::Visit& visit,
              const std::stop_token& stop);

 private:
  struct Progress {
    std::optional<State> state_at_cut;  // Before the last byte ahead of the range.
    std::optional<Point> latest;
    std::optional<Status> outcome;
  };

  Status Walk(size_t range, PlainFile& file, Records& records, const Records::Visit& visit,
              const std::stop_token& stop);
  Result<Point> FindCertainPoint(size_t range, PlainFile& file, const std::stop_token& stop);
  Status EarlierError(size_t range, const std::stop_token& stop);
  void Publish(size_t range, Point point);

  std::vector<int64_t> cuts_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::vector<Progress> progress_;
};

}  // namespace towline::csv_read
