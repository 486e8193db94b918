// The object container file: a header, and blocks that each end in the header's marker.
#pragma once

#include <arrow/io/interfaces.h>

#include <memory>
#include <optional>
#include <string>

#include "core/status.h"

namespace towline::avro {

inline constexpr std::string_view kMagic = "Obj\x01";
inline constexpr int kMarkerBytes = 16;

struct Header {
  std::string schema;
  std::string codec = "null";
  std::string marker;
};

struct PackedBlock {
  int64_t rows = 0;
  std::string_view bytes;
};

// Reads in order, from `position` in a file.
class ContainerInput {
 public:
  ContainerInput(std::shared_ptr<arrow::io::InputStream> stream, int64_t position)
      : stream_(std::move(stream)), position_(position) {}

  int64_t position() const { return position_; }

  Result<Header> ReadHeader();

  // Moves to just past the next marker, or to about `limit` where none ends before it.
  Status SkipPastMarker(std::string_view marker, int64_t limit);

  // Valid until the next call. Empty at the end of the file.
  Result<std::optional<PackedBlock>> ReadBlock(std::string_view marker);

 private:
  // At least `bytes` from the position on, or all that is left.
  Result<std::string_view> Peek(int64_t bytes);
  Result<std::string_view> Take(int64_t bytes);
  Result<int64_t> TakeLong();
  Result<std::string> TakeText();

  std::shared_ptr<arrow::io::InputStream> stream_;
  int64_t position_;
  std::string buffer_;
  size_t used_ = 0;
};

}  // namespace towline::avro
