#pragma once

#include <functional>
#include <stop_token>

namespace towline::cli {

inline constexpr int kExitInterrupted = 130;

// Runs `work` on another thread, and `tick` on this one ten times a second. Ctrl-C, SIGTERM and SIGHUP set the stop
// token; a second Ctrl-C ends the process at once, which leaves the target as it was, too.
void RunInterruptibly(const std::function<void(std::stop_token)>& work, const std::function<void()>& tick);

}  // namespace towline::cli
