#include "formats/bytes/archive.h"

#include <archive.h>
#include <archive_entry.h>
#include <arrow/util/string.h>

#include <clocale>

namespace towline {
namespace {

constexpr int64_t kSecond = 1'000'000'000;

bool EndsIn(std::string_view path, std::string_view extension) {
  return arrow::internal::AsciiToLower(path).ends_with(extension);
}

// libarchive gives and takes names in the thread's locale.
class Utf8Names {
 public:
  Utf8Names() {
    static locale_t const utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
    before_ = uselocale(utf8);
  }
  Utf8Names(const Utf8Names&) = delete;
  Utf8Names& operator=(const Utf8Names&) = delete;
  ~Utf8Names() { uselocale(before_); }

 private:
  locale_t before_;
};

class LibraryReader final : public ArchiveReader {
 public:
  LibraryReader(std::shared_ptr<arrow::io::RandomAccessFile> zip, std::unique_ptr<ByteStream> tar, std::string what)
      : zip_(std::move(zip)), tar_(std::move(tar)), what_(std::move(what)) {}

  Status Open() {
    archive* handle = archive_.get();
    archive_read_set_callback_data(handle, this);
    archive_read_set_read_callback(handle, OnRead);
    if (zip_) {
      ARROW_ASSIGN_OR_RAISE(size_, zip_->GetSize());
      archive_read_support_format_zip_seekable(handle);
      archive_read_set_format_option(handle, "zip", "mac-ext", nullptr);
      archive_read_set_seek_callback(handle, OnSeek);
    } else {
      archive_read_support_format_tar(handle);
      // Else all after the first archive in a file would be dropped, and the codec's checksum never read.
      archive_read_set_format_option(handle, "tar", "read_concatenated_archives", "1");
    }
    return archive_read_open1(handle) == ARCHIVE_OK ? Status::OK() : Error();
  }

  Result<std::optional<ArchiveEntry>> Next() override {
    const Utf8Names names;
    archive_entry* found = nullptr;
    const int outcome = archive_read_next_header(archive_.get(), &found);
    if (outcome == ARCHIVE_EOF) {
      ARROW_RETURN_NOT_OK(CheckEnd());
      return std::nullopt;
    }
    if (outcome != ARCHIVE_OK && outcome != ARCHIVE_WARN) return Error();
    if (archive_entry_pathname(found) == nullptr) return Error();
    if (archive_entry_is_encrypted(found) != 0) return BadData("it is encrypted");
    const bool folder = archive_entry_filetype(found) == AE_IFDIR;
    ArchiveEntry entry{
        archive_entry_pathname(found), archive_entry_size(found),
        archive_entry_mtime(found) * kSecond + archive_entry_mtime_nsec(found), archive_entry_perm(found),
        folder || (archive_entry_filetype(found) == AE_IFREG && archive_entry_hardlink(found) == nullptr)};
    if (folder && !entry.name.ends_with('/')) entry.name += '/';
    return entry;
  }

  Result<size_t> Read(std::span<char> room) override {
    const la_ssize_t size = archive_read_data(archive_.get(), room.data(), room.size());
    if (size < 0) return Error();
    return size;
  }

 private:
  // Little is read after a seek, which is mostly to a header.
  static constexpr int64_t kFirstReadBytes = 32 << 10;
  static constexpr int64_t kMostReadBytes = 1 << 20;
  static constexpr int64_t kTarEndBytes = 1024;

  // The library takes a tar file that stops between two entries for a whole one.
  Status CheckEnd() const {
    ARROW_RETURN_NOT_OK(read_error_);
    return zip_ || last_zeros_ >= kTarEndBytes ? Status::OK() : BadData("it is truncated: its end mark is missing");
  }

  Result<int64_t> Fetch() {
    block_.resize(std::max<size_t>(block_.size(), read_bytes_));
    const int64_t wanted = std::exchange(read_bytes_, std::min(2 * read_bytes_, kMostReadBytes));
    if (zip_) return position_ >= size_ ? 0 : zip_->ReadAt(position_, wanted, /*allow_short_read=*/true, block_.data());
    ARROW_ASSIGN_OR_RAISE(const size_t got, tar_->Read(block_));
    const size_t filled = std::string_view(block_.data(), got).find_last_not_of('\0') + 1;
    last_zeros_ = (filled == 0 ? last_zeros_ : 0) + static_cast<int64_t>(got - filled);
    return got;
  }

  static la_ssize_t OnRead(archive* /*handle*/, void* data, const void** bytes) {
    LibraryReader& self = *static_cast<LibraryReader*>(data);
    int64_t got = 0;
    self.read_error_ &= self.Fetch().Value(&got);
    if (!self.read_error_.ok()) return ARCHIVE_FATAL;
    self.position_ += got;
    *bytes = self.block_.data();
    return got;
  }

  static la_int64_t OnSeek(archive* /*handle*/, void* data, la_int64_t offset, int whence) {
    LibraryReader& self = *static_cast<LibraryReader*>(data);
    const int64_t base = whence == SEEK_SET ? 0 : whence == SEEK_CUR ? self.position_ : self.size_;
    if (offset < -base || offset > self.size_ - base) return ARCHIVE_FATAL;
    self.read_bytes_ = kFirstReadBytes;
    return self.position_ = base + offset;
  }

  Status Error() const {
    ARROW_RETURN_NOT_OK(read_error_);
    const char* reason = archive_error_string(archive_.get());
    return BadData("it is damaged, or is not {} ({})", what_, reason != nullptr ? reason : "bad data");
  }

  std::shared_ptr<arrow::io::RandomAccessFile> zip_;
  std::unique_ptr<ByteStream> tar_;
  std::string what_;
  int64_t size_ = 0;
  int64_t position_ = 0;
  int64_t last_zeros_ = 0;
  int64_t read_bytes_ = kFirstReadBytes;
  std::string block_;
  Status read_error_;
  std::unique_ptr<archive, decltype(&archive_read_free)> archive_{archive_read_new(), archive_read_free};
};

class TarWriter final : public ArchiveWriter {
 public:
  explicit TarWriter(std::shared_ptr<arrow::io::OutputStream> out) : out_(std::move(out)) {}

  // Freeing it would write the rest of an unfinished entry.
  ~TarWriter() override { write_error_ = Stopped(); }

  Status Open() {
    archive_write_set_format_pax_restricted(archive_.get());
    archive_write_set_bytes_per_block(archive_.get(), 0);
    return Check(archive_write_open(archive_.get(), this, nullptr, OnWrite, nullptr));
  }

  Status BeginEntry(const ArchiveEntry& entry) override {
    const Utf8Names names;
    const std::unique_ptr<archive_entry, decltype(&archive_entry_free)> header(archive_entry_new(), archive_entry_free);
    archive_entry_set_pathname(header.get(), entry.name.c_str());
    archive_entry_set_filetype(header.get(), entry.name.ends_with('/') ? AE_IFDIR : AE_IFREG);
    archive_entry_set_perm(header.get(), entry.mode);
    archive_entry_set_size(header.get(), entry.bytes);
    archive_entry_set_mtime(header.get(), entry.modified_ns / kSecond, 0);
    return Check(archive_write_header(archive_.get(), header.get()));
  }

  Status Write(const void* data, int64_t bytes) override {
    return Check(archive_write_data(archive_.get(), data, bytes) == bytes ? ARCHIVE_OK : ARCHIVE_FATAL);
  }

  Status Close() override {
    ARROW_RETURN_NOT_OK(Check(archive_write_close(archive_.get())));
    return out_->Close();
  }

  bool closed() const override { return out_->closed(); }
  Result<int64_t> Tell() const override { return out_->Tell(); }

 private:
  static la_ssize_t OnWrite(archive* /*handle*/, void* data, const void* bytes, size_t size) {
    TarWriter& self = *static_cast<TarWriter*>(data);
    if (self.write_error_.ok()) self.write_error_ = self.out_->Write(bytes, static_cast<int64_t>(size));
    return self.write_error_.ok() ? static_cast<la_ssize_t>(size) : ARCHIVE_FATAL;
  }

  // A name that is not UTF-8 gets a warning, and is stored as it is.
  Status Check(int outcome) const {
    ARROW_RETURN_NOT_OK(write_error_);
    if (outcome >= ARCHIVE_WARN) return Status::OK();
    const char* reason = archive_error_string(archive_.get());
    return Failure("cannot write the tar archive: {}", reason != nullptr ? reason : "an entry has another size");
  }

  std::shared_ptr<arrow::io::OutputStream> out_;
  Status write_error_;
  std::unique_ptr<archive, decltype(&archive_write_free)> archive_{archive_write_new(), archive_write_free};
};

}  // namespace

ArchiveKind ArchiveKindOf(std::string_view path) {
  if (EndsIn(path, ".zip")) return ArchiveKind::kZip;
  return EndsIn(path, ".tgz") || EndsIn(WithoutCodec(path), ".tar") ? ArchiveKind::kTar : ArchiveKind::kNone;
}

std::string_view WithoutArchiveExtension(std::string_view path) {
  path = WithoutCodec(path);
  return path.substr(0, path.size() - (EndsIn(path, ".tar") || EndsIn(path, ".tgz") ? 4 : 0));
}

Result<Compression> CompressionOfTar(std::string_view path, std::string_view option) {
  return CompressionOfFile(EndsIn(path, ".tgz") ? ".gz" : path, option);
}

Result<std::unique_ptr<ArchiveReader>> ArchiveReader::OpenZip(std::shared_ptr<arrow::io::RandomAccessFile> file,
                                                              std::string what) {
  auto reader = std::make_unique<LibraryReader>(std::move(file), nullptr, std::move(what));
  ARROW_RETURN_NOT_OK(reader->Open());
  return reader;
}

Result<std::unique_ptr<ArchiveReader>> ArchiveReader::OpenTar(std::unique_ptr<ByteStream> bytes) {
  auto reader = std::make_unique<LibraryReader>(nullptr, std::move(bytes), "a tar archive");
  ARROW_RETURN_NOT_OK(reader->Open());
  return reader;
}

Result<std::shared_ptr<ArchiveWriter>> WriteTar(std::shared_ptr<arrow::io::OutputStream> out) {
  auto writer = std::make_shared<TarWriter>(std::move(out));
  ARROW_RETURN_NOT_OK(writer->Open());
  return writer;
}

}  // namespace towline
