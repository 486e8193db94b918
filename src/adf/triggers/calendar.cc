#include "adf/triggers/calendar.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <span>

namespace towline::adf {
namespace {

using namespace std::chrono;

constexpr std::string_view kFrequencies[] = {"Minute", "Hour", "Day", "Week", "Month"};
constexpr std::string_view kWeekdays[] = {"Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"};
constexpr Time kLastTime = sys_days(9999y / December / 1);
constexpr int64_t kMostInterval = 100'000;

Result<int64_t> PositionAmong(const Json& value, std::span<const std::string_view> names) {
  const std::string text = AsText(value);
  const auto found = std::ranges::find_if(names, [&](std::string_view name) { return SameName(name, text); });
  if (found == names.end()) return Failure("{} is not one of {}", Excerpt(text), fmt::join(names, ", "));
  return found - names.begin();
}

Result<int64_t> Within(const Json& value, int64_t absent, int64_t least, int64_t most) {
  ARROW_ASSIGN_OR_RAISE(const int64_t number, AsInteger(value, absent));
  if (number < least || number > most) return Failure("{} is not from {} to {}", number, least, most);
  return number;
}

Status ReadNumbers(const Json& schedule, const char* name, int64_t least, int64_t most, std::vector<int64_t>& numbers) {
  for (const Json& value : Member(schedule, name)) {
    ARROW_ASSIGN_OR_RAISE(numbers.emplace_back(), At(name, Within(value, 0, least, most)));
  }
  std::ranges::sort(numbers);
  return Status::OK();
}

// A time that the clocks skip comes an hour later.
Result<Time> UtcOf(Time local, const std::string& zone) {
  if (zone.empty()) return local;
  Result<DateTime> utc = ToUtc({local}, zone);
  if (!utc.ok()) utc = ToUtc({local + 1h}, zone);
  ARROW_RETURN_NOT_OK(utc);
  return utc->time;
}

Result<Time> TimeOf(const Json& value, const std::string& zone) {
  ARROW_ASSIGN_OR_RAISE(const DateTime parsed, ParseDateTime(AsText(value)));
  if (parsed.time >= kLastTime) return kLastTime;
  return parsed.utc ? parsed.time : UtcOf(parsed.time, zone);
}

Ticks LengthOf(const Period& period) {
  constexpr Ticks kUnits[] = {1min, 1h, days(1), weeks(1)};
  return kUnits[static_cast<size_t>(period.frequency)] * period.interval;
}

int64_t MonthNumber(Time time) {
  const year_month_day date(floor<days>(time));
  return int64_t{static_cast<int>(date.year())} * 12 + static_cast<unsigned>(date.month());
}

}  // namespace

Result<Period> Period::Parse(const Json& settings, const std::string& zone) {
  Period period{.end = kLastTime};
  ARROW_ASSIGN_OR_RAISE(const int64_t unit,
                        At("frequency", PositionAmong(Member(settings, "frequency"), kFrequencies)));
  period.frequency = static_cast<Frequency>(unit);
  ARROW_ASSIGN_OR_RAISE(period.interval, At("interval", Within(Member(settings, "interval"), 1, 1, kMostInterval)));
  ARROW_ASSIGN_OR_RAISE(period.start, At("startTime", TimeOf(Member(settings, "startTime"), zone)));
  if (const Json& end = Member(settings, "endTime"); !AsText(end).empty()) {
    ARROW_ASSIGN_OR_RAISE(period.end, At("endTime", TimeOf(end, zone)));
  }
  return period;
}

Time Period::StartOf(int64_t step) const {
  if (frequency != Frequency::kMonth) return start + LengthOf(*this) * step;
  return AddToTime({start}, step * interval, "Month").ValueOr(DateTime{step < 0 ? Time() : kLastTime + days(30)}).time;
}

int64_t Period::StepAt(Time time) const {
  const int64_t step = frequency == Frequency::kMonth ? (MonthNumber(time) - MonthNumber(start)) / interval
                                                      : (time - start) / LengthOf(*this);
  return StartOf(step) > time ? step - 1 : step;
}

Result<Recurrence> Recurrence::Parse(const Json& recurrence) {
  Recurrence parsed;
  parsed.zone_ = AsText(Member(recurrence, "timeZone"));
  if (SameName(parsed.zone_, "UTC")) parsed.zone_.clear();
  ARROW_RETURN_NOT_OK(At("timeZone", UtcOf(Time(), parsed.zone_)));
  ARROW_ASSIGN_OR_RAISE(parsed.period_, Period::Parse(recurrence, parsed.zone_));
  parsed.local_start_ = parsed.Local(parsed.period_.start);
  ARROW_RETURN_NOT_OK(At("schedule", parsed.ParseSchedule(Member(recurrence, "schedule"))));
  return parsed;
}

Status Recurrence::ParseSchedule(const Json& schedule) {
  ARROW_RETURN_NOT_OK(ReadNumbers(schedule, "minutes", 0, 59, minutes_));
  ARROW_RETURN_NOT_OK(ReadNumbers(schedule, "hours", 0, 23, hours_));
  ARROW_RETURN_NOT_OK(ReadNumbers(schedule, "monthDays", -31, 31, month_days_));
  for (const Json& name : Member(schedule, "weekDays")) {
    ARROW_ASSIGN_OR_RAISE(weekdays_.emplace_back(), At("weekDays", PositionAmong(name, kWeekdays)));
  }
  for (const Json& entry : Member(schedule, "monthlyOccurrences")) {
    MonthlyOccurrence& monthly = monthly_.emplace_back();
    ARROW_ASSIGN_OR_RAISE(monthly.weekday, At("day", PositionAmong(Member(entry, "day"), kWeekdays)));
    ARROW_ASSIGN_OR_RAISE(monthly.occurrence, At("occurrence", Within(Member(entry, "occurrence"), 0, -5, 5)));
  }
  const Frequency frequency = period_.frequency;
  if (!weekdays_.empty() && frequency != Frequency::kWeek) return Failure("weekDays needs the frequency Week");
  if (!(month_days_.empty() && monthly_.empty()) && frequency != Frequency::kMonth) {
    return Failure("monthDays and monthlyOccurrences need the frequency Month");
  }

  // What the schedule leaves open is as at the start, but minutes alone mean every hour.
  const sys_days first_day = floor<days>(local_start_);
  const hh_mm_ss first_time(local_start_ - first_day);
  if (weekdays_.empty()) weekdays_ = {weekday(first_day).c_encoding()};
  if (month_days_.empty() && monthly_.empty()) month_days_ = {static_cast<unsigned>(year_month_day(first_day).day())};
  if (frequency < Frequency::kDay) return Status::OK();
  if (hours_.empty() && minutes_.empty()) hours_ = {first_time.hours().count()};
  if (hours_.empty()) {
    for (int hour = 0; hour < 24; ++hour) hours_.push_back(hour);
  }
  if (minutes_.empty()) {
    minutes_ = {first_time.minutes().count()};
    past_minute_ = local_start_ - floor<minutes>(local_start_);
  }
  return Status::OK();
}

Time Recurrence::Local(Time utc) const {
  return zone_.empty() ? utc : FromUtc({utc, true}, zone_).ValueOr(DateTime{utc}).time;
}

bool Recurrence::FallsOn(sys_days day) const {
  const sys_days first_day = floor<days>(local_start_);
  const int64_t day_of_week = weekday(day).c_encoding();
  if (period_.frequency == Frequency::kDay) return (day - first_day).count() % period_.interval == 0;
  if (period_.frequency == Frequency::kWeek) {
    const int64_t week = ((day - first_day).count() + weekday(first_day).c_encoding()) / 7;
    return week % period_.interval == 0 && std::ranges::contains(weekdays_, day_of_week);
  }
  if ((MonthNumber(day) - MonthNumber(first_day)) % period_.interval != 0) return false;
  const year_month_day date(day);
  const int64_t from_start = static_cast<unsigned>(date.day());
  const int64_t from_end = from_start - static_cast<unsigned>((date.year() / date.month() / last).day()) - 1;
  return std::ranges::contains(month_days_, from_start) || std::ranges::contains(month_days_, from_end) ||
         std::ranges::any_of(monthly_, [&](const MonthlyOccurrence& monthly) {
           return monthly.weekday == day_of_week &&
                  (monthly.occurrence == 0 || monthly.occurrence == (from_start + 6) / 7 ||
                   monthly.occurrence == (from_end - 6) / 7);
         });
}

std::optional<Time> Recurrence::NextOn(sys_days day, Time from) const {
  std::optional<Time> next;
  for (const int64_t hour : hours_) {
    for (const int64_t minute : minutes_) {
      const Time time = UtcOf(day + hours(hour) + minutes(minute) + past_minute_, zone_).ValueOr(Time());
      if (time >= from && (!next || time < *next)) next = time;
    }
  }
  return next;
}

// Minutes and hours are counted on UTC, and so pass over daylight saving.
std::optional<Time> Recurrence::NextInStep(int64_t step, Time from) const {
  const Time start = period_.StartOf(step);
  const hh_mm_ss local(Local(start) - floor<days>(Local(start)));
  if (!hours_.empty() && !std::ranges::contains(hours_, local.hours().count())) return std::nullopt;
  if (minutes_.empty()) return start >= from ? std::optional(start) : std::nullopt;
  for (const int64_t minute : minutes_) {
    if (period_.frequency == Frequency::kMinute && minute != local.minutes().count()) continue;
    const Time time = floor<minutes>(start) - local.minutes() + minutes(minute);
    if (time >= from) return time;
  }
  return std::nullopt;
}

std::optional<Time> Recurrence::Next(Time from) const {
  constexpr int64_t kMostTries = 40'000;  // A schedule may name a day that never comes.
  from = std::max(from, period_.start);
  const bool by_day = period_.frequency >= Frequency::kDay;
  const int64_t first_step = by_day ? 0 : period_.StepAt(from);
  const sys_days first_day = floor<days>(Local(from));
  for (int64_t offset = 0; offset < kMostTries; ++offset) {
    const sys_days day = first_day + days(offset);
    if (by_day && !FallsOn(day)) continue;
    const std::optional<Time> next = by_day ? NextOn(day, from) : NextInStep(first_step + offset, from);
    if (next) return *next <= period_.end ? next : std::nullopt;
  }
  return std::nullopt;
}

}  // namespace towline::adf
