// Cuts text into rows and columns, a cache-sized block at a time.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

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

// Each record must have `width` fields. Where that is more than one, blank lines are passed over.
struct RecordShape {
  Dialect dialect;
  int width = 0;
  bool has_header = true;  // For messages.

  // As much text as stays in the cache together with its values, but enough rows to pay for each column's overhead.
  size_t block_bytes() const;
};

// One thread uses it at a time.
class Records {
 public:
  using Visit = std::function<Status(Records&)>;

  // Checks the whole records at the front of `text`, calls `visit` for each block of them that has rows, and returns
  // how many bytes they take. The text is padded as the tokenizer needs it, and is changed.
  Result<size_t> Walk(const RecordShape& shape, std::span<char> text, const TextOrigin& origin, const Visit& visit);

  // The rest is for `visit`.
  int64_t rows() const { return std::ssize(row_begins_); }

  // Call it once for a column. The cells are valid until the next call.
  Result<TextCells> Cells(int column, const NullRules& nulls);

  // Replaces one of the latest cells with a text that is no longer.
  void Rewrite(int64_t row, std::string_view text);

  // Puts the file and line of one of the latest cells before an error's message.
  Status Locate(int64_t row, const Status& error) const;

 private:
  Status CheckEncoding() const;
  Status FindRows();
  bool FindRowsWithoutBlankLines();
  uint32_t EndWithoutReturn(uint32_t begin, uint32_t end) const;
  Status Ragged(uint32_t begin, size_t fields) const;
  bool IsQuoted(int64_t row) const;

  RecordShape shape_;
  const TextOrigin* origin_ = nullptr;
  char* block_ = nullptr;
  size_t block_offset_ = 0;
  Scan scan_;

  FieldEnds ends_;  // After FindRows: `width` for each row.
  std::vector<uint32_t> row_begins_;
  std::vector<uint32_t> begins_;
  std::vector<uint32_t> sizes_;
};

}  // namespace towline::csv_read
