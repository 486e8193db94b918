#include "stores/store_file.h"

#include <arrow/buffer.h>

#include <algorithm>
#include <cstring>
#include <list>
#include <mutex>

namespace towline {
namespace {

constexpr int64_t kHeldBytes = 16 << 20;
constexpr int64_t kLeastStepBytes = 32 << 10;
constexpr int64_t kFirstStepBytes = 256 << 10;
constexpr int64_t kMostStepBytes = 8 << 20;
constexpr int64_t kStepGrowth = 4;

class StoreFile final : public arrow::io::RandomAccessFile {
 public:
  StoreFile(std::shared_ptr<Store> store, Entry entry, bool read_ahead)
      : store_(std::move(store)), entry_(std::move(entry)), read_ahead_(read_ahead) {}

  Status Open() { return store_->OpenRanges(entry_).Value(&read_); }

  using RandomAccessFile::ReadAt;

  Status Close() override {
    closed_ = true;
    return Status::OK();
  }
  bool closed() const override { return closed_; }
  Result<int64_t> GetSize() override { return entry_.bytes; }
  Result<int64_t> Tell() const override { return position_; }
  Status Seek(int64_t position) override {
    position_ = position;
    return Status::OK();
  }

  Result<int64_t> ReadAt(int64_t position, int64_t bytes, bool allow_short_read, void* out) override {
    ARROW_ASSIGN_OR_RAISE(const int64_t available, Available(position, bytes, allow_short_read));
    for (int64_t filled = 0; filled < available;) {
      const std::span rest(static_cast<char*>(out) + filled, available - filled);
      if (!read_ahead_ || std::ssize(rest) >= kMostStepBytes) {
        ARROW_RETURN_NOT_OK(read_(position + filled, rest));
        break;
      }
      ARROW_ASSIGN_OR_RAISE(const Window window, WindowAt(position + filled, std::ssize(rest)));
      const int64_t taken = std::min(std::ssize(rest), window.end() - position - filled);
      std::memcpy(rest.data(), window.bytes->data() + (position + filled - window.start), taken);
      filled += taken;
    }
    return available;
  }

  Result<std::shared_ptr<arrow::Buffer>> ReadAt(int64_t position, int64_t bytes, bool allow_short_read) override {
    // First, so that a corrupt length does not become a huge allocation.
    ARROW_ASSIGN_OR_RAISE(const int64_t available, Available(position, bytes, allow_short_read));
    ARROW_ASSIGN_OR_RAISE(std::shared_ptr<arrow::Buffer> buffer, arrow::AllocateBuffer(available));
    ARROW_RETURN_NOT_OK(ReadAt(position, available, allow_short_read, buffer->mutable_data()));
    return buffer;
  }

  Result<int64_t> Read(int64_t bytes, void* out) override {
    ARROW_ASSIGN_OR_RAISE(const int64_t filled, ReadAt(position_, bytes, /*allow_short_read=*/true, out));
    position_ += filled;
    return filled;
  }

  Result<std::shared_ptr<arrow::Buffer>> Read(int64_t bytes) override {
    ARROW_ASSIGN_OR_RAISE(auto buffer, ReadAt(position_, bytes, /*allow_short_read=*/true));
    position_ += buffer->size();
    return buffer;
  }

 private:
  struct Window {
    int64_t start;
    std::shared_ptr<arrow::Buffer> bytes;

    int64_t end() const { return start + bytes->size(); }
  };

  Result<int64_t> Available(int64_t position, int64_t bytes, bool allow_short_read) const {
    if (position < 0 || bytes < 0) return Failure("{} holds an offset that is out of range", store_->UrlOf(entry_.key));
    const int64_t available = std::clamp<int64_t>(entry_.bytes - position, 0, bytes);
    if (available < bytes && !allow_short_read) return Failure("{} ends too early", store_->UrlOf(entry_.key));
    return available;
  }

  Result<Window> WindowAt(int64_t position, int64_t wanted) {
    std::unique_lock lock(mutex_);
    int64_t step = kFirstStepBytes;
    int64_t limit = entry_.bytes;
    for (auto window = windows_.begin(); window != windows_.end(); ++window) {
      if (window->start <= position && position < window->end()) {
        windows_.splice(windows_.begin(), windows_, window);
        return *window;
      }
      if (window->end() == position) step = window->bytes->size() * kStepGrowth;
      if (window->start > position) limit = std::min(limit, window->start);
    }
    // The runs of a wide table's columns share the memory.
    const int64_t share = std::clamp(kHeldBytes / (std::ssize(windows_) + 1), kLeastStepBytes, kMostStepBytes);
    const bool whole = entry_.bytes <= kFirstStepBytes * kStepGrowth;
    Window window{.start = whole ? 0 : position};
    const int64_t size = whole ? entry_.bytes : std::min(std::max(wanted, std::min(step, share)), limit - position);
    lock.unlock();

    ARROW_ASSIGN_OR_RAISE(window.bytes, arrow::AllocateBuffer(size));
    ARROW_RETURN_NOT_OK(read_(window.start, {window.bytes->mutable_data_as<char>(), static_cast<size_t>(size)}));

    lock.lock();
    windows_.push_front(window);
    int64_t held = 0;
    std::erase_if(windows_, [&](const Window& kept) { return (held += kept.bytes->size()) > kHeldBytes; });
    return window;
  }

  std::shared_ptr<Store> store_;
  Entry entry_;
  Store::ReadRange read_;
  bool read_ahead_;
  bool closed_ = false;
  int64_t position_ = 0;
  std::mutex mutex_;
  std::list<Window> windows_;  // Last used first.
};

}  // namespace

Result<std::shared_ptr<arrow::io::RandomAccessFile>> OpenStoreFile(std::shared_ptr<Store> store, Entry entry,
                                                                   bool read_ahead) {
  auto file = std::make_shared<StoreFile>(std::move(store), std::move(entry), read_ahead);
  ARROW_RETURN_NOT_OK(file->Open());
  return file;
}

}  // namespace towline
