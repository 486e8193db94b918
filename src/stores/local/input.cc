#include "stores/local/input.h"

#include <arrow/buffer.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>

#include "stores/local/descriptor.h"
#include "stores/local/wait.h"

namespace towline::local {
namespace {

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
    ARROW_ASSIGN_OR_RAISE(auto buffer, arrow::AllocateResizableBuffer(bytes));
    ARROW_ASSIGN_OR_RAISE(const int64_t filled, Read(bytes, buffer->mutable_data()));
    ARROW_RETURN_NOT_OK(buffer->Resize(filled, /*shrink_to_fit=*/false));
    return buffer;
  }

 private:
  Descriptor descriptor_;
  std::string name_;
  std::stop_token stop_;
  int64_t position_ = 0;
  bool ended_ = false;
};

}  // namespace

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
