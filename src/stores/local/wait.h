#pragma once

#include <poll.h>

#include <stop_token>

#include "core/status.h"

namespace towline::local {

inline constexpr int kStopCheckMs = 100;

// Larger than the default 64 KiB, so that the two ends of a pipe wake each other less often.
inline constexpr int kPipeBytes = 1 << 20;

// Waits until the descriptor is ready for `events`, or has an error that the next call on it will report.
inline Status WaitUntilReady(int descriptor, short events, const std::stop_token& stop) {
  pollfd waited{.fd = descriptor, .events = events};
  while (!stop.stop_requested()) {
    if (::poll(&waited, 1, kStopCheckMs) > 0) return Status::OK();
  }
  return Stopped();
}

}  // namespace towline::local
