#include "stores/steadied_allowance.h"

#include <algorithm>
#include <cmath>

namespace towline::steady {
namespace {

constexpr Seconds kShortestPeriod{0.25};
constexpr Seconds kLongestPeriod{2};
constexpr int kEnoughSuccesses = 8;

// The step doubles with each calm period: the limits stay near a ceiling that is real, and soon leave one that is gone.
constexpr double kFirstClimb = 0.02;
constexpr double kClimbAfterGuess = 0.25;

constexpr double kSlowFactor = 4;
constexpr Seconds kSlowMargin{0.25};

}  // namespace

Allowance::Period& Allowance::PeriodOf(Seconds began) {
  if (!period_) period_ = Period{.start = began};
  return *period_;
}

void Allowance::Succeeded(Seconds now, Seconds took, bool small) {
  Period& period = PeriodOf(now - took);
  ++period.successes;
  period.busy += took;
  if (small) {
    ++period.small_successes;
    period.small_busy += took;
  }
  const Seconds length = now - period.start;
  if (length >= (period.successes >= kEnoughSuccesses ? kShortestPeriod : kLongestPeriod)) Review(now);
}

void Allowance::Throttled(Seconds now, Seconds took) { ++PeriodOf(now - took).throttles; }

void Allowance::Review(Seconds now) {
  const Period period = *period_;
  period_ = Period{.start = now};
  const Seconds length = now - period.start;
  const Limits achieved{.per_second = period.successes / length.count(), .at_once = period.busy / length};

  const bool timed = period.small_successes >= kEnoughSuccesses;
  const Seconds latency = timed ? period.small_busy / period.small_successes : usual_latency_;
  const bool slow = latency > usual_latency_ * kSlowFactor && latency > usual_latency_ + kSlowMargin;
  usual_latency_ = std::min(usual_latency_, latency);

  if (period.throttles == 0 && !slow) return Climb(achieved);
  if (before_cuts_ && achieved.per_second < 0.75 * before_cuts_->successes_per_second) {
    // Asking less only got less done, so this trouble does not come from our load.
    limits_ = {.per_second = before_cuts_->limits.per_second * 1.25, .at_once = before_cuts_->limits.at_once * 1.25};
    usual_latency_ = latency;
    before_cuts_.reset();
    return;
  }
  if (!before_cuts_) before_cuts_ = BeforeCuts{limits_, achieved.per_second};
  // With no pace set, callers spend much of a period backing off, so that it says little about the ceiling.
  climb_ = std::isinf(limits_.per_second) ? kClimbAfterGuess : kFirstClimb;
  if (period.throttles > 0) {
    limits_ = {.per_second = achieved.per_second * (1 + kFirstClimb), .at_once = achieved.at_once * 1.5 + 2};
  } else {
    limits_.at_once = std::max(2.0, std::min(limits_.at_once, achieved.at_once) * 0.7);
    slowed_for_latency_ = true;
  }
}

void Allowance::Climb(const Limits& achieved) {
  before_cuts_.reset();
  // A limit that is far from being reached is not being tested.
  const auto raise = [&](double& limit, double used) {
    if (limit < 4 * used + 4) limit *= 1 + climb_;
  };
  raise(limits_.per_second, achieved.per_second);
  raise(limits_.at_once, achieved.at_once);
  climb_ = std::min(1.0, climb_ * 2);
}

}  // namespace towline::steady
