#pragma once

#include <chrono>
#include <limits>
#include <optional>

namespace towline::steady {

using Seconds = std::chrono::duration<double>;

// How much a service is asked to do, learnt from its answers. Services limit either the rate of requests or the number
// under way, and do not say which, so both are set to what was just seen to succeed. It has no clock and no lock.
class Allowance {
 public:
  struct Limits {
    double per_second = std::numeric_limits<double>::infinity();
    double at_once = std::numeric_limits<double>::infinity();
  };

  const Limits& limits() const { return limits_; }
  bool slowed_for_latency() const { return slowed_for_latency_; }

  // Only a `small` request's time tells of the service's load.
  void Succeeded(Seconds now, Seconds took, bool small);
  void Throttled(Seconds now, Seconds took);

 private:
  struct Period {
    Seconds start;
    int successes = 0;
    int throttles = 0;
    int small_successes = 0;
    Seconds busy{};
    Seconds small_busy{};
  };

  // How things stood before the present run of cuts.
  struct BeforeCuts {
    Limits limits;
    double successes_per_second = 0;
  };

  Period& PeriodOf(Seconds began);
  void Review(Seconds now);
  void Climb(const Limits& achieved);

  Limits limits_;
  std::optional<Period> period_;
  std::optional<BeforeCuts> before_cuts_;
  Seconds usual_latency_{std::numeric_limits<double>::infinity()};
  double climb_ = 0;
  bool slowed_for_latency_ = false;
};

}  // namespace towline::steady
