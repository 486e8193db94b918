#include <algorithm>
#include <list>
#include <vector>

#include "adf/triggers/calendar.h"
#include "adf/triggers/session.h"

namespace towline::adf {
namespace {

using namespace std::chrono_literals;

// Windows of this trigger or of another, which must have succeeded first.
struct Dependency {
  std::string trigger;  // Empty for this one.
  Period period;
  std::chrono::milliseconds offset{};
  std::chrono::milliseconds size{};  // Zero for the dependent window's.
  StateFile::Values finished;
};

std::string KeyOf(const Period& period, int64_t window) {
  return fmt::format("{}/{}", TimeText(period.StartOf(window)), TimeText(period.StartOf(window + 1)));
}

Result<Dependency> ParseDependency(const Json& entry, const Period& own, const Factory& factory) {
  Dependency dependency{.trigger = AsText(Member(entry, {"referenceTrigger", "referenceName"})), .period = own};
  const std::string offset = AsText(Member(entry, "offset"));
  const bool back = offset.starts_with('-');
  ARROW_ASSIGN_OR_RAISE(dependency.offset, At("offset", AsTimespan(offset.substr(back ? 1 : 0), 0ms)));
  if (back) dependency.offset *= -1;
  ARROW_ASSIGN_OR_RAISE(dependency.size, At("size", AsTimespan(Member(entry, "size"), 0ms)));
  if (dependency.trigger.empty()) {
    if (dependency.offset >= 0ms) return Failure("a trigger that depends on itself needs a negative offset");
    return dependency;
  }
  ARROW_ASSIGN_OR_RAISE(const Resource* other, factory.Find(ResourceKind::kTrigger, dependency.trigger));
  ARROW_ASSIGN_OR_RAISE(dependency.period, At(other->name, Period::Parse(Member(other->properties, "typeProperties"))));
  return dependency;
}

class Windows {
 public:
  explicit Windows(TriggerSession& session) : session_(session), options_(session.options) {}

  Status Run() {
    ARROW_RETURN_NOT_OK(ReadSettings());
    while (true) {
      const bool was_idle = session_.under_way() == 0;
      ARROW_ASSIGN_OR_RAISE(const bool fired, FireWhatIsDue());
      session_.totals.waiting = std::ssize(waiting_);
      const bool more_to_come = InRange(next_) && !options_.once;
      if (!more_to_come && (waiting_.empty() || (was_idle && !fired))) return Status::OK();
      Time until = session_.now() + options_.poll_interval;
      if (more_to_come) until = waiting_.empty() ? DueTime(next_) : std::min(until, DueTime(next_));
      if (more_to_come && std::exchange(announced_, next_) != next_) {
        session_.listener.note("the next window is due at " + TimeText(DueTime(next_)));
      }
      ARROW_RETURN_NOT_OK(session_.AwaitChange(until));
    }
  }

 private:
  Status ReadSettings() {
    ARROW_ASSIGN_OR_RAISE(period_, Period::Parse(Member(session_.trigger.properties, "typeProperties")));
    ARROW_ASSIGN_OR_RAISE(delay_, At("delay", AsTimespan(session_.setting("delay"), 0ms)));
    ARROW_ASSIGN_OR_RAISE(most_at_once_, At("maxConcurrency", AsInteger(session_.setting("maxConcurrency"), 1)));
    if (most_at_once_ < 1 || most_at_once_ > 50) return Failure("maxConcurrency: must be from 1 to 50");
    const Json& policy = session_.setting("retryPolicy");
    ARROW_ASSIGN_OR_RAISE(retries_.count, At("retryPolicy", AsInteger(Member(policy, "count"), 0)));
    ARROW_ASSIGN_OR_RAISE(const int64_t seconds, At("retryPolicy", AsInteger(Member(policy, "intervalInSeconds"), 30)));
    retries_.interval = std::chrono::seconds(seconds);
    for (const Json& entry : session_.setting("dependsOn")) {
      ARROW_ASSIGN_OR_RAISE(dependencies_.emplace_back(),
                            At("dependsOn", ParseDependency(entry, period_, session_.runner.services().factory())));
    }
    if (options_.from > period_.start) next_ = period_.StepAt(*options_.from - Ticks(1)) + 1;
    return Status::OK();
  }

  Time DueTime(int64_t window) const { return period_.StartOf(window + 1) + delay_; }

  bool InRange(int64_t window) const {
    return period_.StartOf(window + 1) <= std::min(period_.end, options_.to.value_or(period_.end));
  }

  bool IsMet(const Dependency& dependency, int64_t window) const {
    const Time start = period_.StartOf(window) + dependency.offset;
    const Time end = dependency.size > 0ms ? start + dependency.size : period_.StartOf(window + 1) + dependency.offset;
    const Period& period = dependency.period;
    const bool own = dependency.trigger.empty();
    for (int64_t step = std::max<int64_t>(period.StepAt(start), 0); period.StartOf(step) < end; ++step) {
      if (own && step >= window) break;
      const std::string key = KeyOf(period, step);
      if (own ? session_.Marked(key).is_null() : !dependency.finished.contains(key)) return false;
    }
    return true;
  }

  // Oldest first.
  Result<bool> FireWhatIsDue() {
    for (Dependency& dependency : dependencies_) {
      if (dependency.trigger.empty()) continue;
      ARROW_ASSIGN_OR_RAISE(dependency.finished, session_.MarksOf(dependency.trigger));
    }
    for (; InRange(next_) && DueTime(next_) <= session_.now(); ++next_) {
      if (session_.stop.stop_requested()) return Stopped();
      const std::string key = KeyOf(period_, next_);
      if (options_.again) ARROW_RETURN_NOT_OK(session_.Mark(key, nullptr));  // What depends on it waits anew.
      if (session_.Marked(key).is_null()) {
        waiting_.push_back(next_);
      } else {
        ++session_.totals.finished_before;
      }
    }
    bool fired = false;
    for (auto window = waiting_.begin(); window != waiting_.end();) {
      ARROW_RETURN_NOT_OK(session_.AwaitRoom(most_at_once_));
      if (!std::ranges::all_of(dependencies_, [&](const Dependency& needed) { return IsMet(needed, *window); })) {
        ++window;
        continue;
      }
      const std::string start = TimeText(period_.StartOf(*window));
      const std::string end = TimeText(period_.StartOf(*window + 1));
      const Json outputs = {{"windowStartTime", start}, {"windowEndTime", end}};
      session_.Fire({.key = KeyOf(period_, *window),
                     .label = "window from " + start,
                     .event = {{"scheduledTime", end}, {"outputs", outputs}}},
                    retries_);
      window = waiting_.erase(window);
      fired = true;
    }
    return fired;
  }

  TriggerSession& session_;
  const TriggerOptions& options_;
  Period period_;
  std::chrono::milliseconds delay_{};
  int64_t most_at_once_ = 1;
  RetryPolicy retries_;
  std::vector<Dependency> dependencies_;
  int64_t next_ = 0;  // The first window that is not yet due.
  int64_t announced_ = -1;
  std::list<int64_t> waiting_;
};

}  // namespace

Status RunTumblingWindows(TriggerSession& session) { return Windows(session).Run(); }

}  // namespace towline::adf
