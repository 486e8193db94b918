#include "formats/avro/container.h"

#include "formats/avro/bytes.h"

namespace towline::avro {
namespace {

constexpr int64_t kReadStepBytes = 256 << 10;
constexpr int64_t kMostPackedBytes = int64_t{2} << 30;

}  // namespace

// In steps, so that a damaged length takes no more memory than the file has bytes.
Result<std::string_view> ContainerInput::Peek(int64_t bytes) {
  while (std::cmp_less(buffer_.size() - used_, bytes)) {
    buffer_.erase(0, std::exchange(used_, 0));
    const size_t held = buffer_.size();
    Result<int64_t> got;
    buffer_.resize_and_overwrite(held + kReadStepBytes, [&](char* start, size_t) {
      got = stream_->Read(kReadStepBytes, start + held);
      return held + (got.ok() ? *got : 0);
    });
    ARROW_RETURN_NOT_OK(got);
    if (*got == 0) break;
  }
  return std::string_view(buffer_).substr(used_);
}

Result<std::string_view> ContainerInput::Take(int64_t bytes) {
  if (bytes < 0 || bytes > kMostPackedBytes) return BadData("a length at byte {} is damaged", position_);
  ARROW_ASSIGN_OR_RAISE(const std::string_view ahead, Peek(bytes));
  if (std::ssize(ahead) < bytes) return BadData("it is cut short or damaged after byte {}", position_);
  used_ += bytes;
  position_ += bytes;
  return ahead.substr(0, bytes);
}

Result<int64_t> ContainerInput::TakeLong() {
  ARROW_ASSIGN_OR_RAISE(const std::string_view ahead, Peek(kMostLongBytes));
  try {
    Cursor cursor(ahead);
    const int64_t value = cursor.Long();
    ARROW_RETURN_NOT_OK(Take(std::ssize(ahead) - cursor.left()));
    return value;
  } catch (const Damaged&) {
    return BadData("it is cut short or damaged after byte {}", position_);
  }
}

Result<std::string> ContainerInput::TakeText() {
  ARROW_ASSIGN_OR_RAISE(const int64_t bytes, TakeLong());
  return Take(bytes).Map([](std::string_view text) { return std::string(text); });
}

Result<Header> ContainerInput::ReadHeader() {
  ARROW_ASSIGN_OR_RAISE(const std::string_view start, Peek(std::ssize(kMagic)));
  if (!start.starts_with(kMagic)) return BadData("it is not an Avro container file");
  ARROW_RETURN_NOT_OK(Take(std::ssize(kMagic)));
  Header header;
  while (true) {
    ARROW_ASSIGN_OR_RAISE(int64_t count, TakeLong());
    if (count == 0) break;
    if (count < 0) ARROW_RETURN_NOT_OK(TakeLong());
    for (; count != 0; count += count < 0 ? 1 : -1) {
      ARROW_ASSIGN_OR_RAISE(const std::string key, TakeText());
      ARROW_ASSIGN_OR_RAISE(std::string value, TakeText());
      if (key == "avro.schema")
        header.schema = std::move(value);
      else if (key == "avro.codec" && !value.empty())
        header.codec = std::move(value);
    }
  }
  ARROW_ASSIGN_OR_RAISE(header.marker, Take(kMarkerBytes));
  return header;
}

Status ContainerInput::SkipPastMarker(std::string_view marker, int64_t limit) {
  while (position_ < limit) {
    ARROW_ASSIGN_OR_RAISE(const std::string_view ahead, Peek(kMarkerBytes));
    if (ahead.size() < kMarkerBytes) return Take(std::ssize(ahead)).status();
    const size_t found = ahead.find(marker);
    if (found != std::string_view::npos) return Take(static_cast<int64_t>(found) + kMarkerBytes).status();
    ARROW_RETURN_NOT_OK(Take(std::ssize(ahead) - kMarkerBytes + 1));
  }
  return Status::OK();
}

Result<std::optional<PackedBlock>> ContainerInput::ReadBlock(std::string_view marker) {
  ARROW_ASSIGN_OR_RAISE(const std::string_view ahead, Peek(1));
  if (ahead.empty()) return std::nullopt;
  const int64_t start = position_;
  ARROW_ASSIGN_OR_RAISE(const int64_t rows, TakeLong());
  ARROW_ASSIGN_OR_RAISE(const int64_t size, TakeLong());
  if (rows < 0 || size < 0 || size > kMostPackedBytes) return BadData("the block at byte {} is damaged", start);
  ARROW_ASSIGN_OR_RAISE(const std::string_view bytes, Take(size + kMarkerBytes));
  if (!bytes.ends_with(marker)) return BadData("the block at byte {} is damaged", start);
  return PackedBlock{rows, bytes.substr(0, size)};
}

}  // namespace towline::avro
