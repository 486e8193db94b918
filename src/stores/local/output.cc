#include "stores/local/output.h"

#include <arrow/buffer.h>
#include <arrow/util/io_util.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>
#include <cstdlib>

#include "stores/local/wait.h"

namespace towline::local {
namespace {

constexpr int64_t kGatherBytes = 256 << 10;
constexpr int64_t kDirectWriteBytes = 32 << 10;
constexpr int64_t kWriteBackBytes = 16 << 20;

}  // namespace

Result<std::shared_ptr<Output>> Output::CreateFile(const std::string& path, std::string name, std::stop_token stop) {
  Descriptor descriptor(::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (!descriptor.is_open()) return SystemError("create", name);
  return std::make_shared<Output>(std::move(descriptor), std::move(name), true, std::move(stop));
}

Result<std::shared_ptr<Output>> Output::OpenPipe(const std::string& path, std::stop_token stop) {
  const bool standard = path == "-" || path == "/dev/stdout";
  const std::string name = standard ? "standard output" : path;
  constexpr int kFlags = O_WRONLY | O_NONBLOCK | O_CLOEXEC;
  Descriptor descriptor;
  if (standard) {
    // Opened anew, a pipe can be non-blocking, so that Ctrl-C works when its reader stalls, without affecting others.
    struct stat facts{};
    if (::fstat(STDOUT_FILENO, &facts) == 0 && S_ISFIFO(facts.st_mode)) {
      descriptor = Descriptor(::open("/proc/self/fd/1", kFlags));
    }
    if (!descriptor.is_open()) descriptor = Descriptor(::dup(STDOUT_FILENO));
  } else {
    // ENXIO: the FIFO has no reader yet.
    while (!(descriptor = Descriptor(::open(path.c_str(), kFlags))).is_open() && errno == ENXIO) {
      if (stop.stop_requested()) return Stopped();
      ::poll(nullptr, 0, kStopCheckMs / 10);
    }
  }
  if (!descriptor.is_open()) return SystemError("write to", name);
  ::fcntl(descriptor.get(), F_SETPIPE_SZ, kPipeBytes);
  return std::make_shared<Output>(std::move(descriptor), name, false, std::move(stop));
}

Output::Output(Descriptor descriptor, std::string name, bool is_file, std::stop_token stop)
    : descriptor_(std::move(descriptor)), name_(std::move(name)), is_file_(is_file), stop_(std::move(stop)) {}

Status Output::Write(const void* data, int64_t bytes) {
  const char* text = static_cast<const char*>(data);
  if (bytes >= kDirectWriteBytes) {
    ARROW_RETURN_NOT_OK(Flush());
    return WriteNow(text, bytes);
  }
  gathered_.insert(gathered_.end(), text, text + bytes);
  return std::ssize(gathered_) >= kGatherBytes ? Flush() : Status::OK();
}

Status Output::Flush() {
  const Status status = WriteNow(gathered_.data(), std::ssize(gathered_));
  gathered_.clear();
  return status;
}

Status Output::WriteNow(const char* data, int64_t bytes) {
  for (int64_t done = 0; done < bytes;) {
    const ssize_t wrote = ::write(descriptor_.get(), data + done, bytes - done);
    if (wrote >= 0) {
      done += wrote;
    } else if (errno == EAGAIN) {
      ARROW_RETURN_NOT_OK(WaitUntilReady(descriptor_.get(), POLLOUT, stop_));
    } else if (errno != EINTR) {
      return SystemError("write to", name_);
    }
  }
  written_ += bytes;
  // The disk works while we do, so that the sync at the end has little left to wait for.
  if (is_file_ && written_ - written_back_ >= kWriteBackBytes) {
    ::sync_file_range(descriptor_.get(), written_back_, written_ - written_back_, SYNC_FILE_RANGE_WRITE);
    written_back_ = written_;
  }
  return Status::OK();
}

Status Output::Close() {
  if (closed()) return Status::OK();
  ARROW_RETURN_NOT_OK(Flush());
  if (is_file_ && ::fsync(descriptor_.get()) != 0) return SystemError("write to", name_);
  return descriptor_.Close() ? Status::OK() : SystemError("write to", name_);
}

Result<ScratchFile> ScratchFile::Create(const std::string& folder) {
  std::string path = folder + "/.towline-scratch-XXXXXX";
  Descriptor descriptor(::mkostemp(path.data(), O_CLOEXEC));
  std::string name = "a temporary file in " + folder;
  if (!descriptor.is_open()) return SystemError("create", name);
  ::unlink(path.c_str());
  return ScratchFile(std::move(descriptor), std::move(name));
}

Result<int64_t> ScratchFile::Append(const arrow::Buffer& bytes) {
  ARROW_RETURN_NOT_OK(At(name_, arrow::internal::FileWrite(descriptor_.get(), bytes.data(), bytes.size())));
  return std::exchange(size_, size_ + bytes.size());
}

Result<std::shared_ptr<arrow::Buffer>> ScratchFile::Take(int64_t position, int64_t bytes) {
  ARROW_ASSIGN_OR_RAISE(std::shared_ptr<arrow::Buffer> buffer, arrow::AllocateBuffer(bytes));
  ARROW_ASSIGN_OR_RAISE(
      const int64_t filled,
      At(name_, arrow::internal::FileReadAt(descriptor_.get(), buffer->mutable_data(), position, bytes)));
  if (filled != bytes) return Failure("{} ends too early", name_);
  ::fallocate(descriptor_.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, position, bytes);
  return buffer;
}

}  // namespace towline::local
