// The clock that pipelines see, and waits that a stop cuts short.
#pragma once

#include <atomic>
#include <chrono>
#include <optional>
#include <stop_token>
#include <string>
#include <thread>

#include "adf/expressions/date_time.h"

namespace towline::adf {

using Time = std::chrono::sys_time<Ticks>;

struct Clock {
  std::optional<std::chrono::system_clock::time_point> fixed;  // --now. Waits and timeouts still take real time.

  std::chrono::system_clock::time_point Now() const { return fixed ? *fixed : std::chrono::system_clock::now(); }
  Time time() const { return std::chrono::floor<Ticks>(Now()); }
};

// 2025-01-31T08:00:00.0000000Z
std::string TimeText(Time time);

// Fails where it was stopped first.
Status Sleep(std::chrono::milliseconds length, const std::stop_token& stop);

// A stop token that is set with its parent, and once the limit has passed.
class Deadline {
 public:
  Deadline(std::chrono::milliseconds limit, const std::stop_token& parent);

  std::stop_token token() const { return stop_.get_token(); }
  bool passed() const { return passed_; }
  Status Error() const;

 private:
  struct Forward {
    std::stop_source target;
    void operator()() { target.request_stop(); }
  };

  const std::chrono::milliseconds limit_;
  std::stop_source stop_;
  std::stop_callback<Forward> on_parent_;
  std::atomic<bool> passed_ = false;
  std::jthread timer_;
};

}  // namespace towline::adf
