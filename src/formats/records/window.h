// The text of a file, for a format that cuts it into pieces.
#pragma once

#include <arrow/buffer.h>

#include <memory>
#include <string_view>

#include "formats/csv/read/text_stream.h"
#include "formats/format.h"

namespace towline::records {

inline constexpr std::string_view kByteOrderMark = "\uFEFF";

// Decompressed, in UTF-8 as far as a byte-order mark or the options tell, and without that mark.
class FileText final : public ByteStream {
 public:
  // Sets `bytes_read`, which outlives it, to how much of the file it has taken.
  static Result<std::unique_ptr<FileText>> Open(const InputFile& file, const FileOptions& options, int64_t& bytes_read);

  FileText(std::unique_ptr<csv_read::TextStream> stream, int64_t& bytes_read)
      : stream_(std::move(stream)), bytes_read_(bytes_read) {}

  Result<size_t> Read(std::span<char> room) override;

  // Whether the text is the file's own bytes.
  bool plain() const { return stream_->plain_file() != nullptr; }

 private:
  std::unique_ptr<csv_read::TextStream> stream_;
  int64_t& bytes_read_;
};

// The text that has been read but not yet taken.
class Window {
 public:
  // This many bytes can be read after the end of text(), and of what is taken.
  static constexpr size_t kPadding = 128;

  explicit Window(std::unique_ptr<ByteStream> input) : input_(std::move(input)) {}

  std::string_view text() const { return text_; }

  // Makes text() longer, and may move it. Returns false at the end of the input.
  Result<bool> Extend();
  Status ExtendTo(size_t size);

  void Drop(size_t size) { text_.remove_prefix(size); }
  std::shared_ptr<arrow::Buffer> Take(size_t size);

  // Reads what has not been taken as text in this encoding. `path` is for messages.
  Status Transcode(std::string encoding, std::string path);

 private:
  std::unique_ptr<ByteStream> input_;
  std::shared_ptr<arrow::Buffer> memory_;
  std::string_view text_;
  size_t read_bytes_ = 64 << 10;
  bool ended_ = false;
};

// "line 12", for a position in a text that starts in `first_line`.
std::string LineAt(std::string_view text, size_t position, int64_t first_line);

}  // namespace towline::records
