// A file or pipe as UTF-8 text, from its start to its end.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "formats/bytes/byte_stream.h"
#include "formats/csv/read/records.h"
#include "formats/format.h"

namespace towline::csv_read {

// Whole records.
struct TextBlock {
  std::unique_ptr<arrow::Buffer> memory;  // Padded as the tokenizer needs it.
  size_t size = 0;
  int64_t first_line = 1;
  int64_t source_bytes = 0;  // Taken from the file since the block before.

  Status Walk(const RecordShape& shape, std::string_view path, Records& records, const Records::Visit& visit) const;
  Result<TextBlock> Copy() const;
};

// The text has no byte-order mark and no footer, and its last line has a line end. One thread uses it at a time.
class TextStream {
 public:
  static Result<std::unique_ptr<TextStream>> Open(const InputFile& file, const FileOptions& options);

  const std::string& path() const { return path_; }
  int64_t line() const { return line_; }
  int64_t source_bytes() const { return source_bytes_; }  // Taken from the file, and not yet counted in a block.

  // Where the text is the file's own bytes, so that it can be read in ranges: the file, and the place in it.
  const std::shared_ptr<arrow::io::RandomAccessFile>& plain_file() const { return plain_file_; }
  int64_t offset() const { return offset_; }

  // The next `size` bytes, or all that is left. They are padded as the tokenizer needs it, until the next call.
  Result<std::string_view> Peek(size_t size);

  // Passes bytes that were peeked at.
  void Skip(size_t size);
  Status SkipLines(int64_t lines);

  // About `size` bytes, and more where one record is longer.
  Result<std::optional<TextBlock>> NextBlock(const Dialect& dialect, size_t size);

 private:
  explicit TextStream(std::string path) : path_(std::move(path)) {}

  Status Decode(const FileOptions& options);
  Result<size_t> Fill(char* text, size_t filled, size_t wanted);

  std::string path_;
  int64_t source_bytes_ = 0;
  std::unique_ptr<ByteStream> input_;
  std::shared_ptr<arrow::io::RandomAccessFile> plain_file_;
  bool ended_ = false;

  std::string ahead_;  // Read but not passed, in its first ahead_size_ bytes.
  size_t ahead_size_ = 0;
  int64_t offset_ = 0;
  int64_t line_ = 1;
};

}  // namespace towline::csv_read
