#include "adf/connect/budget.h"

#include <algorithm>
#include <thread>

namespace towline::adf {

// More than the cores, since many small copies mostly wait.
Budget::Budget() : Budget(std::clamp(4 * static_cast<int>(std::thread::hardware_concurrency()), 16, 128)) {}

Result<Budget::Lease> Budget::Take(int most, const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  ++users_;
  if (!changed_.wait(lock, stop, [&] { return free_ > 0; })) {
    --users_;
    return Stopped();
  }
  const int taken = std::max(1, std::min({most, free_, total_ / users_}));
  free_ -= taken;
  lock.unlock();
  return Lease(new int(taken), [this](const int* held) {
    const std::unique_ptr<const int> workers(held);
    const std::scoped_lock returning(mutex_);
    free_ += *workers;
    --users_;
    changed_.notify_all();
  });
}

}  // namespace towline::adf
