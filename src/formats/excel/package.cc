#include "formats/excel/package.h"

#include <archive.h>
#include <archive_entry.h>
#include <arrow/io/memory.h>
#include <arrow/util/string.h>

namespace towline::excel {
namespace {

// The bytes of one entry of a zip archive.
class PartBytes final : public records::ByteStream {
 public:
  PartBytes(std::shared_ptr<arrow::io::RandomAccessFile> file, int64_t size) : file_(std::move(file)), size_(size) {}

  Status Find(const std::string& part) {
    archive* zip = zip_.get();
    archive_read_support_format_zip_seekable(zip);
    archive_read_set_callback_data(zip, this);
    archive_read_set_read_callback(zip, OnRead);
    archive_read_set_seek_callback(zip, OnSeek);
    if (archive_read_open1(zip) != ARCHIVE_OK) return Error();
    while (true) {
      archive_entry* entry = nullptr;
      const int result = archive_read_next_header(zip, &entry);
      if (result == ARCHIVE_EOF)
        return BadData("it is not a whole .xlsx workbook: the part {} is missing", Excerpt(part));
      if (result < ARCHIVE_WARN) return Error();
      const char* name = archive_entry_pathname(entry);
      if (name != nullptr && arrow::internal::AsciiEqualsCaseInsensitive(name, part)) return Status::OK();
    }
  }

  Result<size_t> Read(std::span<char> room) override {
    const la_ssize_t size = archive_read_data(zip_.get(), room.data(), room.size());
    if (size < 0) return Error();
    return size;
  }

 private:
  // Little is read after a seek, which is mostly to a header.
  static constexpr int64_t kFirstReadBytes = 32 << 10;
  static constexpr int64_t kMostReadBytes = 4 << 20;

  static la_ssize_t OnRead(archive* /*zip*/, void* data, const void** bytes) {
    PartBytes& self = *static_cast<PartBytes*>(data);
    if (self.position_ >= self.size_) return 0;
    self.read_error_ =
        self.file_->ReadAt(self.position_, self.read_bytes_, /*allow_short_read=*/true).Value(&self.block_);
    if (!self.read_error_.ok()) return ARCHIVE_FATAL;
    self.read_bytes_ = std::min(2 * self.read_bytes_, kMostReadBytes);
    self.position_ += self.block_->size();
    *bytes = self.block_->data();
    return self.block_->size();
  }

  static la_int64_t OnSeek(archive* /*zip*/, void* data, la_int64_t offset, int whence) {
    PartBytes& self = *static_cast<PartBytes*>(data);
    const int64_t base = whence == SEEK_SET ? 0 : whence == SEEK_CUR ? self.position_ : self.size_;
    if (offset < -base || offset > self.size_ - base) return ARCHIVE_FATAL;
    self.read_bytes_ = kFirstReadBytes;
    return self.position_ = base + offset;
  }

  Status Error() const {
    ARROW_RETURN_NOT_OK(read_error_);
    const char* reason = archive_error_string(zip_.get());
    return BadData("it is damaged, or is not an .xlsx workbook ({})", reason != nullptr ? reason : "bad zip data");
  }

  std::shared_ptr<arrow::io::RandomAccessFile> file_;
  int64_t size_;
  int64_t position_ = 0;
  int64_t read_bytes_ = kFirstReadBytes;
  std::shared_ptr<arrow::Buffer> block_;
  Status read_error_;
  std::unique_ptr<archive, decltype(&archive_read_free)> zip_{archive_read_new(), archive_read_free};
};

Result<std::shared_ptr<arrow::io::RandomAccessFile>> HoldWholePipe(arrow::io::InputStream& pipe) {
  int64_t ignored = 0;
  const auto input = csv_read::BytesOf({std::shared_ptr<void>(), &pipe}, ignored);
  std::string bytes;
  for (bool more = true; more;) {
    ARROW_ASSIGN_OR_RAISE(more, ReadMore(*input, 1 << 20, bytes));
  }
  return std::make_shared<arrow::io::BufferReader>(arrow::Buffer::FromString(std::move(bytes)));
}

}  // namespace

Result<pugi::xml_node> PartElements::Next() {
  do {
    element_ = element_.next_sibling();
    if (element_) continue;
    ARROW_ASSIGN_OR_RAISE(const auto elements, At(part_, cutter_.Next()));
    if (!elements) break;
    ARROW_RETURN_NOT_OK(At(part_, elements->Parse(document_, pugi::parse_escapes)));
    element_ = document_.first_child();
  } while (element_.type() != pugi::node_element);
  return element_;
}

Result<Package> Package::Open(const InputFile& file) {
  Package package;
  ARROW_ASSIGN_OR_RAISE(package.file_, file.pipe ? HoldWholePipe(*file.pipe) : file.open());
  ARROW_ASSIGN_OR_RAISE(package.bytes_, package.file_->GetSize());
  constexpr std::string_view kCompoundFile = "\xD0\xCF\x11\xE0";
  ARROW_ASSIGN_OR_RAISE(const auto start, package.file_->ReadAt(0, kCompoundFile.size(), /*allow_short_read=*/true));
  if (std::string_view(*start) == kCompoundFile) {
    return BadData("it is in the old .xls format, or has a password; save it as .xlsx without one");
  }
  return package;
}

Result<std::unique_ptr<PartElements>> Package::Read(const std::string& part, std::vector<std::string> path) const {
  auto bytes = std::make_unique<PartBytes>(file_, bytes_);
  ARROW_RETURN_NOT_OK(bytes->Find(part));
  records::Window window(std::move(bytes));
  ARROW_RETURN_NOT_OK(window.Extend());
  if (window.text().starts_with(records::kByteOrderMark)) window.Drop(records::kByteOrderMark.size());
  return std::make_unique<PartElements>(part, xml::ElementCutter(std::move(window), {std::move(path)}));
}

Status Package::ForEach(const std::string& part, std::vector<std::string> path,
                        const std::function<void(pugi::xml_node)>& visit) const {
  ARROW_ASSIGN_OR_RAISE(const auto elements, Read(part, std::move(path)));
  while (true) {
    ARROW_ASSIGN_OR_RAISE(const pugi::xml_node element, elements->Next());
    if (!element) return Status::OK();
    visit(element);
  }
}

}  // namespace towline::excel
