// Cuts text into rows and columns, a cache-sized block at a time.
#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "core/spec.h"
#include "core/status.h"
#include "formats/csv/read/tokenizer.h"
#include "types/parse.h"

namespace towline::csv_read {

inline constexpr int64_t kMostRecordBytes = 512 << 20;

// Where a text lies in its file. Lines are only counted for a message.
struct TextOrigin {
  std::string_view path;
  std::function<Result<int64_t>(size_t offset)> line_at;

  // Puts the file and line before an error's message.
  Status Locate(size_t offset, const Status& error) const;

  // Why the record at `offset` has no end: `state` is where scanning it stopped, at `stopped`.
  Status EndlessRecord(size_t offset, State state, size_t stopped) const;
};

// The position of every field's end, in memory that is kept from one text to the next.
class FieldEnds {
 public:
  Scan Find(const Dialect& dialect, std::string_view text);
  uint32_t* data() { return ends_.get(); }

 private:
  std::unique_ptr<uint32_t[]> ends_;
  size_t capacity_ = 0;
};

struct NullRules {
  std::optional<std::string> text;  // Unquoted, it is NULL. Unset: an unquoted empty field is.
  bool every_empty = false;         // For a type that has no empty value: any empty field is NULL too.
};

// The numbers of the lines at even steps through a file, as far as they have been counted.
struct LineMarks {
  std::mutex mutex;
  std::vector<int64_t> lines = {1};
};

// Each record must have `width` fields. Where that is more than one, blank lines are passed over.
struct RecordShape {
  Dialect dialect;
  int width = 0;
  bool has_header = true;   // For messages.
  bool sets_aside = false;  // A ragged record is no error: see Records::ragged.
  std::shared_ptr<LineMarks> line_marks = std::make_shared<LineMarks>();

  // As much text as stays in the cache together with its values, but enough rows to pay for each column's overhead.
  size_t block_bytes() const;
};

// One thread uses it at a time.
class Records {
 public:
  using Visit = std::function<Status(Records&)>;

  // Checks the whole records at the front of `text`, calls `visit` for each block of them that has rows or ragged
  // records, and returns how many bytes they take. The text is padded as the tokenizer needs it, and is changed.
  Result<size_t> Walk(const RecordShape& shape, std::span<char> text, const TextOrigin& origin, const Visit& visit);

  // The rest is for `visit`.
  int64_t rows() const { return rows_; }

  // Call it once for a column. The cells are valid until the next call.
  Result<TextCells> Cells(int column, const NullRules& nulls);

  // Replaces one of the latest cells with a text that is no longer.
  void Rewrite(int64_t row, std::string_view text);

  // Puts the file and line of one of the latest cells before an error's message.
  Status Locate(int64_t row, const Status& error) const;

  // These need RecordShape::sets_aside.
  struct Extent {
    uint32_t begin = 0;
    uint32_t end = 0;
    size_t fields = 0;
  };
  const std::vector<Extent>& ragged() const { return ragged_; }
  std::string RaggedReason(size_t fields) const;
  Extent ExtentOf(int64_t row);
  Result<BadRow> AsBadRow(const Extent& record, std::string reason) const;

  // Makes one of the latest cells NULL.
  Status Blank(int64_t row, TextCells& cells);

 private:
  Status CheckEncoding() const;
  Status FindRows();
  bool FindRowsWithoutBlankLines();
  Status FindRowsAmongBlankLines();
  bool EndsField(uint32_t end) const { return block_[PositionOf(end)] == shape_.dialect.delimiter; }
  uint32_t EndWithoutReturn(uint32_t begin, uint32_t end) const;
  Status Ragged(uint32_t begin, size_t fields) const;
  std::pair<const uint32_t*, const uint32_t*> EndsAround(int column);

  RecordShape shape_;
  const TextOrigin* origin_ = nullptr;
  char* block_ = nullptr;
  size_t block_offset_ = 0;
  Scan scan_;

  std::string as_written_;  // The block before any cell was unescaped.
  std::vector<Extent> ragged_;

  int64_t rows_ = 0;
  FieldEnds ends_;                     // After FindRows: `width` for each row.
  std::vector<uint32_t> before_rows_;  // The position before each row's first byte.

  // The ends of a few neighbouring columns, column by column.
  std::vector<uint32_t> panel_;
  int panel_begin_ = 0;
  int panel_end_ = 0;

  std::vector<uint32_t> begins_;
  std::vector<uint32_t> sizes_;
  std::vector<uint64_t> valid_;
};

}  // namespace towline::csv_read
