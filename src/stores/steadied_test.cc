#include <gtest/gtest.h>

#include <algorithm>
#include <functional>
#include <queue>

#include "stores/steadied_allowance.h"
#include "stores/steadied_gate.h"

namespace towline::steady {
namespace {

// What a service does with a request that comes at `now` while `under_way` others are being served: how long it takes,
// or nothing for a refusal.
using SimulatedService = std::function<std::optional<double>(double now, int under_way)>;

struct Tally {
  int successes = 0;
  int refusals = 0;
  double last_latency = 0;
};

// Callers that never rest, on a simulated clock.
Tally Simulate(int callers, double seconds, const SimulatedService& service) {
  struct Event {
    double time;
    double took;  // Zero: a back-off ends.
    bool operator<(const Event& other) const { return time > other.time; }
  };
  Allowance allowance;
  Tally tally;
  std::priority_queue<Event> events;
  int under_way = 0;
  double last_start = 0;
  constexpr int kTicksPerSecond = 2000;
  for (int tick = 0; tick < seconds * kTicksPerSecond; ++tick) {
    const double now = static_cast<double>(tick) / kTicksPerSecond;
    for (; !events.empty() && events.top().time <= now; events.pop()) {
      ++callers;
      if (events.top().took == 0) continue;
      --under_way;
      ++tally.successes;
      tally.last_latency = events.top().took;
      allowance.Succeeded(Seconds(now), Seconds(events.top().took), /*small=*/true);
    }
    while (callers > 0 && under_way + 1 <= allowance.limits().at_once) {
      const double due = last_start + 1 / allowance.limits().per_second;
      if (due > now) break;
      last_start = std::max(due, now - 0.02);
      --callers;
      if (const std::optional<double> took = service(now, under_way)) {
        ++under_way;
        events.push({now + *took, *took});
      } else {
        allowance.Throttled(Seconds(now), Seconds(0));
        events.push({now + 0.05 + 0.001 * (++tally.refusals % 50), 0});
      }
    }
  }
  return tally;
}

SimulatedService TokenBucket(const std::function<double(double)>& rate_at) {
  return [rate_at, tokens = 10.0, last = 0.0](double now, int) mutable -> std::optional<double> {
    tokens = std::min(10.0, tokens + (now - std::exchange(last, now)) * rate_at(now));
    if (tokens < 1) return std::nullopt;
    tokens -= 1;
    return 0.02;
  };
}

TEST(Allowance, KeepsToARateLimit) {
  const Tally tally = Simulate(200, 60, TokenBucket([](double) { return 300; }));
  EXPECT_GT(tally.successes, 0.95 * 300 * 60);
  EXPECT_LT(tally.refusals, 0.15 * tally.successes);
}

TEST(Allowance, KeepsToALimitOnRequestsAtOnce) {
  const Tally tally =
      Simulate(200, 60, [](double, int under_way) { return under_way < 8 ? std::optional(0.02) : std::nullopt; });
  EXPECT_GT(tally.successes, 0.9 * 400 * 60);
  EXPECT_LT(tally.refusals, 0.2 * tally.successes);
}

TEST(Allowance, ClimbsOnceTheLimitIsLifted) {
  const Tally tally = Simulate(200, 30, TokenBucket([](double now) { return now < 10 ? 50 : 2000; }));
  EXPECT_GT(tally.successes, 0.75 * 2000 * 20);
}

TEST(Allowance, DoesNotCollapseUnderRefusalsThatIgnoreLoad) {
  const Tally tally = Simulate(
      16, 60, [count = 0](double, int) mutable { return ++count % 3 != 0 ? std::optional(0.02) : std::nullopt; });
  constexpr double kWithNoLimit = 16 / (0.02 + 0.075 / 2) * 60;
  EXPECT_GT(tally.successes, 0.7 * kWithNoLimit);
}

TEST(Allowance, SendsFewerAtOnceAsLatencyRises) {
  const Tally tally =
      Simulate(200, 60, [](double now, int under_way) { return now < 5 ? 0.1 : 0.01 * (under_way + 1); });
  EXPECT_LT(tally.last_latency, 1);  // With all 200 it is 2.
  EXPECT_GT(tally.successes, 2000 * 5 + 0.9 * 100 * 55);
}

TEST(Allowance, AcceptsLatencyThatIgnoresLoad) {
  const Tally tally = Simulate(50, 60, [](double now, int) { return now < 5 ? 0.05 : 0.5; });
  EXPECT_GT(tally.successes, 1000 * 5 + 0.9 * 100 * 55);
}

TEST(Gate, GivesUpOnTransientErrorsAndAtOnceOnOthers) {
  RunContext context;
  Gate gate("store", context);
  int tries = 0;
  const Status status = gate.Pass(true, [&] { return ++tries, MakeError(Fault::kTransient, "reset"); });
  EXPECT_EQ(status.message(), "reset (tried 6 times)");
  EXPECT_EQ(FaultOf(status), Fault::kFatal);
  EXPECT_EQ(FaultOf(gate.Pass(true, [&] { return ++tries, MakeError(Fault::kExists, "there"); })), Fault::kExists);
  EXPECT_EQ(tries, 7);
}

TEST(Gate, AStopEndsALongRetryAfter) {
  RunContext context;
  const Status status = Gate("store", context).Pass(true, [&] {
    context.RequestStop();
    return Throttled("busy", std::chrono::minutes(10));
  });
  EXPECT_EQ(FaultOf(status), Fault::kStopped);
}

}  // namespace
}  // namespace towline::steady
