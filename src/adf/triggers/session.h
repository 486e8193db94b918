// What every kind of trigger needs: its record of finished work, and runs on threads of their own.
#pragma once

#include <condition_variable>
#include <list>
#include <memory>
#include <mutex>
#include <thread>

#include "adf/triggers/triggers.h"

namespace towline::adf {

// A reason to start the trigger's pipelines.
struct Occasion {
  std::string key;    // In the record.
  Json mark = true;   // What the record holds under it once every pipeline has succeeded.
  std::string label;  // For people.
  Json event;         // What trigger() gives, but for its startTime.
};

struct RetryPolicy {
  int64_t count = 0;
  std::chrono::seconds interval{30};
};

// One thread drives it.
class TriggerSession {
 public:
  TriggerSession(const Resource& its_trigger, Runner& its_runner, const TriggerOptions& its_options,
                 const TriggerListener& its_listener, std::stop_token its_stop, TriggerTotals& its_totals)
      : trigger(its_trigger),
        runner(its_runner),
        options(its_options),
        listener(its_listener),
        stop(std::move(its_stop)),
        totals(its_totals) {}

  Status Open();

  const Json& setting(std::string_view name) const { return Member(trigger.properties, {"typeProperties", name}); }
  Time now() const { return runner.clock().time(); }

  // What the record holds under a key, or null.
  Json Marked(const std::string& key) const;
  StateFile::Values marks() const;
  Status Mark(const std::string& key, const Json& mark);
  Result<StateFile::Values> MarksOf(std::string_view other_trigger) const;

  // Waits until fewer than `most` occasions are under way. Fails once stopped, or where the record cannot be written.
  Status AwaitRoom(int64_t most);
  void Fire(Occasion occasion, RetryPolicy retries = {});
  int64_t under_way() const;

  // Returns at that time, or earlier when an occasion has ended since the last call.
  Status AwaitChange(Time until);

  const Resource& trigger;
  Runner& runner;
  const TriggerOptions& options;
  const TriggerListener& listener;
  const std::stop_token stop;
  TriggerTotals& totals;  // The runs count `succeeded` and `failed`, and the driver the rest.

 private:
  struct Worker {
    bool done = false;
    std::jthread thread;
  };

  Result<std::filesystem::path> RecordPath(std::string_view trigger_name) const;
  void RunAll(const Occasion& occasion, const RetryPolicy& retries);
  bool RunOne(const Json& target, const Occasion& occasion, const RetryPolicy& retries);

  std::unique_ptr<StateFile> record_;
  mutable std::mutex mutex_;
  std::condition_variable_any ended_;
  StateFile::Values marks_;
  Status broken_;
  int64_t under_way_ = 0;
  bool changed_ = false;
  std::list<Worker> workers_;
};

// For triggers that set no limit of their own.
inline constexpr int64_t kMostOccasionsAtOnce = 8;

Status RunTumblingWindows(TriggerSession& session);
Status RunSchedule(TriggerSession& session);
Status RunBlobEvents(TriggerSession& session);

}  // namespace towline::adf
