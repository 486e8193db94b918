// The steps from a file's bytes to UTF-8 text.
#pragma once

#include <arrow/io/interfaces.h>

#include <memory>
#include <span>
#include <string>

#include "core/status.h"

namespace towline {

class ByteStream {
 public:
  static constexpr size_t kLeastRoom = 16;

  virtual ~ByteStream() = default;

  // Fills the front of `room`, which has at least kLeastRoom bytes, and returns how much: 0 only at the end.
  virtual Result<size_t> Read(std::span<char> room) = 0;
};

// Adds what it reads to `bytes_read`, which outlives it.
std::unique_ptr<ByteStream> BytesOf(std::shared_ptr<arrow::io::InputStream> input, int64_t* bytes_read = nullptr);

// Reads `bytes`, which outlive it.
std::unique_ptr<ByteStream> Borrowed(ByteStream& bytes);

struct TextStart {
  std::string front;     // What was read, without the byte-order mark.
  std::string encoding;  // The mark's, else the one given. Empty for UTF-8.
  int64_t mark_bytes = 0;
};
Result<TextStart> StartText(ByteStream& input, const std::string& encoding);

// In these, `front` is what has already been read from `input`.
Result<std::unique_ptr<ByteStream>> Transcoded(std::string front, std::unique_ptr<ByteStream> input,
                                               std::string encoding, std::string path);
std::unique_ptr<ByteStream> WithoutLastLines(std::string front, std::unique_ptr<ByteStream> input, int64_t lines);

// Appends at least `wanted` bytes to `text`. Returns false where the stream ended before that.
Result<bool> ReadMore(ByteStream& input, size_t wanted, std::string& text);

}  // namespace towline
