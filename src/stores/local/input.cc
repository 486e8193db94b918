#include "stores/local/input.h"

#include <arrow/buffer.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>

#include "stores/local/descriptor.h"
#include "stores/local/wait.h"

namespace towline::local {
namespace {

Status CompareWithListing(const struct stat& facts, const ListedFile& listed) {
  if (facts.st_size == listed.bytes && ModifiedNs(facts) == listed.modified_ns) return Status::OK();
  return Failure("{} changed while it was being read; copy it when it is complete", listed.path);
}

template <typename ReadInto>
Result<std::shared_ptr<arrow::Buffer>> ReadBuffer(int64_t bytes, ReadInto read_into) {
  ARROW_ASSIGN_OR_RAISE(auto buffer, arrow::AllocateResizableBuffer(bytes));
  ARROW_ASSIGN_OR_RAISE(const int64_t filled, read_into(buffer->mutable_data()));
  ARROW_RETURN_NOT_OK(buffer->Resize(filled, /*shrink_to_fit=*/false));
  return buffer;
}

class UnchangingFile final : public arrow::io::RandomAccessFile {
 public:
  UnchangingFile(Descriptor descriptor, ListedFile listed)
      : descriptor_(std::move(descriptor)), listed_(std::move(listed)) {}

  using RandomAccessFile::ReadAt;

  Status Close() override {
    descriptor_.Close();
    return Status::OK();
  }
  bool closed() const override { return !descriptor_.is_open(); }
  Result<int64_t> GetSize() override { return listed_.bytes; }
  Result<int64_t> Tell() const override { return position_; }
  Status Seek(int64_t position) override {
    position_ = position;
    return Status::OK();
  }

  Result<int64_t> ReadAt(int64_t position, int64_t bytes, bool allow_short_read, void* out) override {
    if (position < 0 || bytes < 0) return Failure("{} holds an offset that is out of range", listed_.path);
    int64_t filled = 0;
    while (filled < Available(position, bytes)) {
      const ssize_t got =
          ::pread(descriptor_.get(), static_cast<char*>(out) + filled, bytes - filled, position + filled);
      if (got < 0 && errno != EINTR) return SystemError("read", listed_.path);
      if (got == 0) break;
      if (got > 0) filled += got;
    }
    struct stat facts{};
    if (::fstat(descriptor_.get(), &facts) != 0) return SystemError("read", listed_.path);
    ARROW_RETURN_NOT_OK(CompareWithListing(facts, listed_));
    if (filled < bytes && !allow_short_read) return Failure("{} ends too early", listed_.path);
    return filled;
  }

  Result<std::shared_ptr<arrow::Buffer>> ReadAt(int64_t position, int64_t bytes, bool allow_short_read) override {
    // A corrupt length must not become a huge allocation.
    const int64_t available = Available(position, bytes);
    if (available < bytes && !allow_short_read) return Failure("{} ends too early", listed_.path);
    return ReadBuffer(available, [&](void* out) { return ReadAt(position, available, allow_short_read, out); });
  }

  Result<int64_t> Read(int64_t bytes, void* out) override {
    ARROW_ASSIGN_OR_RAISE(const int64_t filled, ReadAt(position_, bytes, /*allow_short_read=*/true, out));
    position_ += filled;
    return filled;
  }

  Result<std::shared_ptr<arrow::Buffer>> Read(int64_t bytes) override {
    const int64_t available = Available(position_, bytes);
    return ReadBuffer(available, [&](void* out) { return Read(available, out); });
  }

 private:
  int64_t Available(int64_t position, int64_t bytes) const {
    return std::max<int64_t>(0, std::min(bytes, listed_.bytes - std::max<int64_t>(position, 0)));
  }

  Descriptor descriptor_;
  ListedFile listed_;
  int64_t position_ = 0;
};

class InputPipe final : public arrow::io::InputStream {
 public:
  InputPipe(Descriptor descriptor, std::string name, std::stop_token stop)
      : descriptor_(std::move(descriptor)), name_(std::move(name)), stop_(std::move(stop)) {}

  Status Close() override {
    descriptor_.Close();
    return Status::OK();
  }
  bool closed() const override { return !descriptor_.is_open(); }
  Result<int64_t> Tell() const override { return position_; }

  Result<int64_t> Read(int64_t bytes, void* out) override {
    int64_t filled = 0;
    while (filled < bytes && !ended_) {
      ARROW_RETURN_NOT_OK(WaitUntilReady(descriptor_.get(), POLLIN, stop_));
      const ssize_t got = ::read(descriptor_.get(), static_cast<char*>(out) + filled, bytes - filled);
      if (got < 0 && errno != EINTR && errno != EAGAIN) return SystemError("read", name_);
      if (got > 0) filled += got;
      ended_ = got == 0;
    }
    position_ += filled;
    return filled;
  }

  Result<std::shared_ptr<arrow::Buffer>> Read(int64_t bytes) override {
    return ReadBuffer(bytes, [&](void* out) { return Read(bytes, out); });
  }

 private:
  Descriptor descriptor_;
  std::string name_;
  std::stop_token stop_;
  int64_t position_ = 0;
  bool ended_ = false;
};

}  // namespace

Result<std::shared_ptr<arrow::io::RandomAccessFile>> OpenListedFile(const ListedFile& file) {
  Descriptor descriptor(::open(file.path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!descriptor.is_open()) return SystemError("read", file.path);
  return std::make_shared<UnchangingFile>(std::move(descriptor), file);
}

Status CheckUnchanged(const ListedFile& file) {
  struct stat facts{};
  return ::stat(file.path.c_str(), &facts) == 0 ? CompareWithListing(facts, file) : SystemError("read", file.path);
}

Result<std::shared_ptr<arrow::io::InputStream>> OpenInputPipe(const std::string& path, std::stop_token stop) {
  const bool standard = path == "-" || path == "/dev/stdin";
  // Without O_NONBLOCK, opening a FIFO waits for its writer and cannot be interrupted.
  Descriptor descriptor(standard ? ::dup(STDIN_FILENO) : ::open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  const std::string name = standard ? "standard input" : path;
  if (!descriptor.is_open()) return SystemError("read", name);
  ::fcntl(descriptor.get(), F_SETPIPE_SZ, kPipeBytes);
  return std::make_shared<InputPipe>(std::move(descriptor), name, std::move(stop));
}

}  // namespace towline::local
