// The workers that all the copies of a run share. A worker holds its own buffers and one connection to each end, so
// this bounds memory and connections too.
#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <stop_token>

#include "core/status.h"

namespace towline::adf {

class Budget {
 public:
  // Holds its workers until it is destroyed.
  using Lease = std::shared_ptr<const int>;

  Budget();
  explicit Budget(int workers) : total_(workers), free_(workers) {}

  // Waits for one worker, and takes up to `most`, leaving a share for those that wait too. An activity that only needs
  // a connection takes 1. Never take a second lease while holding one.
  Result<Lease> Take(int most, const std::stop_token& stop);

 private:
  const int total_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  int free_;
  int users_ = 0;  // Those that hold a lease or wait for one.
};

}  // namespace towline::adf
