#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <string>

#include "core/context.h"
#include "stores/steadied_allowance.h"

namespace towline::steady {

// Lets one store's requests through as its Allowance permits, and tries them again. Any thread may call it.
class Gate {
 public:
  // `name` is the store's, for notes.
  Gate(std::string name, RunContext& context);

  // Calls `attempt` until it succeeds, fails for good, or has failed for too long. See Allowance for `small`.
  Status Pass(bool small, const std::function<Status()>& attempt);

 private:
  Status Enter();
  void Leave(Seconds began, bool small, const Status& outcome);
  std::optional<Seconds> LastSuccess();
  Status Sleep(Seconds time);

  const std::string name_;
  RunContext& context_;
  const std::stop_token stop_;

  std::mutex turnstile_;  // Held by the one caller that is next, so that a free place wakes one thread.
  std::mutex mutex_;
  std::condition_variable place_freed_;
  Allowance allowance_;
  int under_way_ = 0;
  Seconds last_start_{};
  std::optional<Seconds> last_success_;
  bool told_of_throttling_ = false;
  bool told_of_latency_ = false;
};

bool IsWorthRetrying(const Status& status);

// A random wait after `failures` in a row, which doubles with each up to a few seconds.
Seconds BackOff(int failures);

}  // namespace towline::steady
