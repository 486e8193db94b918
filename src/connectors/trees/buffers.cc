#include "connectors/trees/buffers.h"

#include <sys/mman.h>

#include <algorithm>
#include <bit>

#include "connectors/trees/job.h"

namespace towline::tree {
namespace {

constexpr size_t kBudgetBytes = 96 << 20;
constexpr size_t kLeastBufferBytes = 64 << 10;

}  // namespace

Buffers::~Buffers() {
  for (const auto& [size, buffer] : idle_) ::munmap(buffer, size);
}

// Mapped directly, because malloc would keep a freed buffer for each thread that ever had one.
Result<Buffers::Loan> Buffers::Borrow(size_t bytes, const std::stop_token& stop) {
  const size_t size = bytes > kPartBytes ? bytes : std::bit_ceil(std::max(bytes, kLeastBufferBytes));
  std::unique_lock lock(mutex_);
  // Small files never wait behind ranges: a worker holds one buffer at a time.
  const auto has_room = [&] {
    return size == kLeastBufferBytes || lent_bytes_ == 0 || lent_bytes_ + size <= kBudgetBytes;
  };
  if (!returned_.wait(lock, stop, has_room)) return Stopped();
  void* buffer = nullptr;
  if (const auto idle = idle_.extract(size)) {
    idle_bytes_ -= size;
    buffer = idle.mapped();
  } else {
    while (!idle_.empty() && lent_bytes_ + idle_bytes_ + size > kBudgetBytes) {
      const auto largest = idle_.extract(std::prev(idle_.end()));
      ::munmap(largest.mapped(), largest.key());
      idle_bytes_ -= largest.key();
    }
    buffer = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (buffer == MAP_FAILED) return SystemError("get", "memory for a part of a file");
  }
  lent_bytes_ += size;
  lock.unlock();
  return Loan(static_cast<char*>(buffer), [this, size](char* lent) { TakeBack(lent, size); });
}

void Buffers::TakeBack(char* buffer, size_t size) {
  const std::scoped_lock lock(mutex_);
  idle_.emplace(size, buffer);
  lent_bytes_ -= size;
  idle_bytes_ += size;
  if (size > kLeastBufferBytes || lent_bytes_ == 0) returned_.notify_all();
}

}  // namespace towline::tree
