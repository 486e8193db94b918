// The times that triggers name: tumbling windows and recurrences.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "adf/json.h"
#include "adf/run/timing.h"

namespace towline::adf {

enum class Frequency { kMinute, kHour, kDay, kWeek, kMonth };

// Steps of equal length, or of whole months, from a start.
struct Period {
  // From frequency, interval, startTime and endTime. The times are read on the clocks of `zone`, or as UTC.
  static Result<Period> Parse(const Json& settings, const std::string& zone = "");

  // The start of a step. The first is step 0, and there are steps before it.
  Time StartOf(int64_t step) const;
  int64_t StepAt(Time time) const;

  Frequency frequency = Frequency::kMinute;
  int64_t interval = 1;
  Time start;
  Time end;
};

class Recurrence {
 public:
  static Result<Recurrence> Parse(const Json& recurrence);

  // The first occurrence at or after `from`.
  std::optional<Time> Next(Time from) const;

 private:
  struct MonthlyOccurrence {
    int64_t weekday = 0;
    int64_t occurrence = 0;  // From the month's end where negative; each of them where 0.
  };

  Status ParseSchedule(const Json& schedule);
  bool FallsOn(std::chrono::sys_days day) const;
  std::optional<Time> NextOn(std::chrono::sys_days day, Time from) const;
  std::optional<Time> NextInStep(int64_t step, Time from) const;
  Time Local(Time utc) const;

  Period period_;
  std::string zone_;
  Time local_start_;
  Ticks past_minute_{};
  std::vector<int64_t> minutes_;
  std::vector<int64_t> hours_;
  std::vector<int64_t> weekdays_;
  std::vector<int64_t> month_days_;
  std::vector<MonthlyOccurrence> monthly_;
};

}  // namespace towline::adf
