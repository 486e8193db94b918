#include "formats/records/window.h"

#include <algorithm>

namespace towline::records {

Result<std::unique_ptr<FileText>> FileText::Open(const InputFile& file, const FileOptions& options,
                                                 int64_t& bytes_read) {
  ARROW_ASSIGN_OR_RAISE(auto stream, csv_read::TextStream::Open(file, options));
  return std::make_unique<FileText>(std::move(stream), bytes_read);
}

Result<size_t> FileText::Read(std::span<char> room) {
  ARROW_ASSIGN_OR_RAISE(const std::string_view text, stream_->Peek(room.size()));
  std::ranges::copy(text, room.begin());
  stream_->Skip(text.size());
  bytes_read_ = stream_->source_bytes();
  return text.size();
}

Result<bool> Window::Extend() {
  if (ended_) return false;
  // Reads start small for the sake of small files, and grow for the sake of object stores.
  constexpr size_t kMostReadBytes = 4 << 20;
  const size_t wanted = std::max(read_bytes_, text_.size());
  read_bytes_ = std::min(4 * read_bytes_, kMostReadBytes);
  ARROW_ASSIGN_OR_RAISE(std::shared_ptr<arrow::Buffer> memory,
                        arrow::AllocateBuffer(static_cast<int64_t>(text_.size() + wanted + kPadding)));
  char* const start = memory->mutable_data_as<char>();
  char* const added = std::ranges::copy(text_, start).out;
  size_t size = 0;
  while (!ended_ && size <= text_.size() / 2) {
    ARROW_ASSIGN_OR_RAISE(const size_t more, input_->Read({added + size, wanted - size}));
    ended_ = more == 0;
    size += more;
  }
  std::fill_n(added + size, kPadding, '\0');
  memory_ = std::move(memory);
  text_ = {start, added + size};
  return size > 0;
}

Status Window::ExtendTo(size_t size) {
  while (text_.size() < size && !ended_) ARROW_RETURN_NOT_OK(Extend());
  return Status::OK();
}

std::shared_ptr<arrow::Buffer> Window::Take(size_t size) {
  const int64_t offset = text_.data() - memory_->data_as<char>();
  Drop(size);
  return arrow::SliceBuffer(memory_, offset, static_cast<int64_t>(size));
}

Status Window::Transcode(std::string encoding, std::string path) {
  ended_ = false;
  return Transcoded(std::string(std::exchange(text_, {})), std::move(input_), std::move(encoding), std::move(path))
      .Value(&input_);
}

std::string LineAt(std::string_view text, size_t position, int64_t first_line) {
  return fmt::format("line {}", first_line + std::ranges::count(text.substr(0, position), '\n'));
}

}  // namespace towline::records
