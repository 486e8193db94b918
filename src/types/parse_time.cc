#include "types/parse_time.h"

#include <arrow/util/string.h>

#include <chrono>
#include <span>

namespace towline {
namespace {

constexpr std::array<std::string_view, 12> kMonthNames = {"january",   "february", "march",    "april",
                                                          "may",       "june",     "july",     "august",
                                                          "september", "october",  "november", "december"};
constexpr std::array<std::string_view, 7> kWeekdayNames = {"monday", "tuesday",  "wednesday", "thursday",
                                                           "friday", "saturday", "sunday"};

// Each method takes something from the front of the text, or returns false.
class TimeText {
 public:
  explicit TimeText(std::string_view text) : rest_(text) {}

  bool done() const { return rest_.empty(); }
  std::string_view rest() const { return rest_; }
  void Skip(size_t size) { rest_.remove_prefix(size); }

  bool Take(char wanted) {
    if (!rest_.starts_with(wanted)) return false;
    Skip(1);
    return true;
  }

  // In any case. `word` is in lower case.
  bool TakeWord(std::string_view word) {
    const auto lower = [](char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c | 0x20) : c; };
    if (!std::ranges::equal(rest_.substr(0, word.size()), word, {}, lower)) return false;
    Skip(word.size());
    return true;
  }

  template <typename Int>
  bool TakeNumber(size_t least_digits, size_t most_digits, Int& number) {
    size_t size = 0;
    Int value = 0;
    for (; size < most_digits && size < rest_.size() && parse::IsDigit(rest_[size]); ++size) {
      value = value * 10 + (rest_[size] - '0');
    }
    if (size < least_digits) return false;
    number = value;
    Skip(size);
    return true;
  }

  // The digits after a decimal mark.
  bool TakeNanos(int32_t& nanos) {
    const size_t before = rest_.size();
    if (!TakeNumber(1, 9, nanos)) return false;
    nanos *= static_cast<int32_t>(parse::kTenTo[9 - (before - rest_.size())]);
    while (Take('0')) {
    }
    return true;
  }

  // A whole name or its first three letters. The first name is number 1.
  bool TakeName(std::span<const std::string_view> names, int& number) {
    for (size_t i = 0; i < names.size(); ++i) {
      if (!TakeWord(names[i].substr(0, 3))) continue;
      TakeWord(names[i].substr(3));
      number = static_cast<int>(i) + 1;
      return true;
    }
    return false;
  }

 private:
  std::string_view rest_;
};

enum class HalfOfDay { kUnsaid, kMorning, kAfternoon };

struct TimeFields {
  int64_t year = 0;
  int month = 0;
  int day = 0;
  int hour = 0;
  int minute = 0;
  int second = 0;
  int32_t nanos = 0;
  int offset_seconds = 0;
  HalfOfDay half = HalfOfDay::kUnsaid;
  bool has_time = false;
  bool has_zone = false;
};

bool TakeHalfOfDay(TimeText& text, TimeFields& fields) {
  if (text.TakeWord("am") || text.TakeWord(" am")) fields.half = HalfOfDay::kMorning;
  if (fields.half == HalfOfDay::kUnsaid && (text.TakeWord("pm") || text.TakeWord(" pm"))) {
    fields.half = HalfOfDay::kAfternoon;
  }
  return fields.half != HalfOfDay::kUnsaid;
}

bool TakeClock(TimeText& text, TimeFields& fields) {
  constexpr uint64_t kPattern = 0x30303A30303A3030;  // 00:00:00
  constexpr uint64_t kColons = 0x0000FF0000FF0000;
  fields.has_time = true;
  const uint64_t digits = text.rest().size() >= 8 ? parse::LoadWord(text.rest().data()) ^ kPattern : kColons;
  if ((parse::NonDigits(digits) | (digits & kColons)) == 0) {
    const uint64_t pairs = parse::DigitPairs(digits);
    fields.hour = static_cast<uint8_t>(pairs);
    fields.minute = static_cast<uint8_t>(pairs >> 24);
    fields.second = static_cast<uint8_t>(pairs >> 48);
    text.Skip(8);
  } else {
    if (!text.TakeNumber(1, 2, fields.hour) || !text.Take(':') || !text.TakeNumber(2, 2, fields.minute)) return false;
    if (!text.Take(':')) return true;
    if (!text.TakeNumber(2, 2, fields.second)) return false;
  }
  return !(text.Take('.') || text.Take(',')) || text.TakeNanos(fields.nanos);
}

// Leaves the text as it was where there is no zone.
bool TakeZone(TimeText& whole_text, TimeFields& fields) {
  TimeText text = whole_text;
  text.Take(' ');
  const bool west = text.Take('-');
  if (west || text.Take('+')) {
    int hours = 0;
    int minutes = 0;
    int seconds = 0;
    if (!text.TakeNumber(2, 2, hours)) return false;
    if (!text.Take(':')) {
      text.TakeNumber(2, 2, minutes);
    } else if (!text.TakeNumber(2, 2, minutes) || (text.Take(':') && !text.TakeNumber(2, 2, seconds))) {
      return false;
    }
    if (hours > 23 || minutes > 59 || seconds > 59) return false;
    fields.offset_seconds = (west ? -1 : 1) * (hours * 3600 + minutes * 60 + seconds);
  } else if (!text.TakeWord("z") && !text.TakeWord("utc") && !text.TakeWord("gmt")) {
    return false;
  }
  fields.has_zone = true;
  whole_text = text;
  return true;
}

bool TakeIsoDate(TimeText& text, TimeFields& fields) {
  return text.TakeNumber(4, 12, fields.year) && text.Take('-') && text.TakeNumber(2, 2, fields.month) &&
         text.Take('-') && text.TakeNumber(2, 2, fields.day);
}

// Removes "%d" or "%-d" from the front of a format, and returns the letter.
char TakeDirective(std::string_view& format) {
  format.remove_prefix(format.starts_with("%-") ? 2 : 1);
  if (format.empty()) return '\0';
  const char letter = format.front();
  format.remove_prefix(1);
  return letter;
}

bool TakeFormatted(TimeText& text, std::string_view format, TimeFields& fields);

bool TakeField(TimeText& text, char directive, TimeFields& fields) {
  int weekday = 0;
  switch (directive) {
    case 'Y':
      return text.TakeNumber(4, 4, fields.year);
    case 'y':
      if (!text.TakeNumber(2, 2, fields.year)) return false;
      fields.year += fields.year < 69 ? 2000 : 1900;  // As POSIX has it.
      return true;
    case 'm':
      return text.TakeNumber(1, 2, fields.month);
    case 'b':
    case 'B':
    case 'h':
      return text.TakeName(kMonthNames, fields.month);
    case 'e':
      text.Take(' ');
      [[fallthrough]];
    case 'd':
      return text.TakeNumber(1, 2, fields.day);
    case 'a':
    case 'A':
      return text.TakeName(kWeekdayNames, weekday);
    case 'H':
    case 'I':
      fields.has_time = true;
      return text.TakeNumber(1, 2, fields.hour);
    case 'M':
      return text.TakeNumber(2, 2, fields.minute);
    case 'S':
      return text.TakeNumber(2, 2, fields.second);
    case 'f':
      return text.TakeNanos(fields.nanos);
    case 'p':
      return TakeHalfOfDay(text, fields);
    case 'z':
    case 'Z':
      return TakeZone(text, fields);
    case 'F':
      return TakeIsoDate(text, fields);
    case 'D':
      return TakeFormatted(text, "%m/%d/%y", fields);
    case 'T':
    case 'R':
      return TakeClock(text, fields);
    default:
      return directive == '%' && text.Take('%');
  }
}

bool TakeFormatted(TimeText& text, std::string_view format, TimeFields& fields) {
  bool packed = false;  // Nothing stands between the next field and the one before it.
  while (!format.empty()) {
    if (format.front() != '%') {
      if (!text.Take(format.front())) return false;
      format.remove_prefix(1);
      continue;
    }
    const char directive = TakeDirective(format);
    const size_t before = text.rest().size();
    if (!TakeField(text, directive, fields)) return false;
    // With nothing between them, 2024111 could be two different days.
    const bool packs_next = format.starts_with("%m") || format.starts_with("%d") || format.starts_with("%M");
    if ((std::exchange(packed, packs_next) || packs_next) && before - text.rest().size() == 1) return false;
    if (directive == 'S' && !format.contains("%f") && !format.starts_with('.') && text.Take('.')) {
      if (!text.TakeNanos(fields.nanos)) return false;
    }
  }
  return true;
}

// The calendar repeats every 400 years, which brings any year within the range of std::chrono.
bool SetDays(const TimeFields& fields, Moment& moment) {
  constexpr int64_t kDaysIn400Years = 146097;
  const std::chrono::year_month_day date{std::chrono::year(static_cast<int>(fields.year % 400)),
                                         std::chrono::month(fields.month), std::chrono::day(fields.day)};
  moment.days = std::chrono::sys_days(date).time_since_epoch().count() + fields.year / 400 * kDaysIn400Years;
  return date.ok();
}

bool SetTime(const TimeFields& fields, Moment& moment) {
  int hour = fields.hour;
  if (fields.half != HalfOfDay::kUnsaid) {
    if (hour < 1 || hour > 12) return false;
    hour = hour % 12 + (fields.half == HalfOfDay::kAfternoon ? 12 : 0);
  }
  moment.seconds = hour * 3600 + fields.minute * 60 + fields.second - fields.offset_seconds;
  moment.nanos = fields.nanos;
  moment.has_time = fields.has_time;
  moment.has_zone = fields.has_zone;
  return hour < 24 && fields.minute < 60 && fields.second < 60;
}

bool TakeTimeAfterDate(TimeText& text, TimeFields& fields) {
  if (!(text.Take(' ') || text.Take('T') || text.TakeWord(", ")) || !TakeClock(text, fields)) return false;
  if (!text.done() && !TakeZone(text, fields) && TakeHalfOfDay(text, fields)) TakeZone(text, fields);
  return true;
}

bool ScanCommonMoment(TimeText text, Moment& moment) {
  int32_t days = 0;
  if (text.rest().size() < 10 || !parse::CommonDate(text.rest().data(), days)) return false;
  text.Skip(10);
  moment.days = days;
  TimeFields fields;
  return (text.done() || TakeTimeAfterDate(text, fields)) && text.done() && SetTime(fields, moment);
}

bool ScanAnyMoment(TimeText text, std::string_view date_format, Moment& moment) {
  TimeFields fields;
  if (!(date_format.empty() ? TakeIsoDate(text, fields) : TakeFormatted(text, date_format, fields))) return false;
  bool before_christ = text.TakeWord(" bc") || text.TakeWord(" (bc)");
  if (!text.done() && !fields.has_time && !TakeTimeAfterDate(text, fields)) return false;
  if (fields.has_time && !fields.has_zone) TakeZone(text, fields);
  before_christ = before_christ || text.TakeWord(" bc");
  if (!text.done() || fields.year == 0) return false;
  if (before_christ) fields.year = 1 - fields.year;
  return SetDays(fields, moment) && SetTime(fields, moment);
}

}  // namespace

[[gnu::flatten]] bool ScanMoment(std::string_view text, std::string_view date_format, Moment& moment) {
  if (date_format.empty() && ScanCommonMoment(TimeText(text), moment)) return true;
  return [&] [[gnu::noinline]] { return ScanAnyMoment(TimeText(text), date_format, moment); }();
}

bool ScanTimeOfDay(std::string_view text, bool guessed, Moment& moment) {
  TimeText rest(text);
  TimeFields fields;
  if (!TakeClock(rest, fields)) return false;
  if (guessed && (text.size() < 8 || text[2] != ':')) return false;
  if (!guessed) TakeHalfOfDay(rest, fields);
  moment.days = 0;
  return rest.done() && SetTime(fields, moment);
}

Status CheckDateFormatForReading(std::string_view date_format) {
  constexpr std::string_view kKnown = "YymbBhdeaAHIMSfpzZFDTR%";
  std::string used;
  for (std::string_view rest = date_format; rest.contains('%');) {
    rest.remove_prefix(rest.find('%'));
    used += TakeDirective(rest);
  }
  const auto has = [&](std::string_view letters) { return used.find_first_of(letters) != std::string::npos; };
  if (used.find_first_not_of(kKnown) != std::string::npos) {
    return BadUsage("--date-format: in {}, each % must be followed by one of {}", Excerpt(date_format), kKnown);
  }
  if (!has("YyFD") || !has("mbBhFD") || !has("deFD")) {
    return BadUsage("--date-format: {} needs a year, a month and a day, as in %d/%m/%Y", Excerpt(date_format));
  }
  return Status::OK();
}

namespace {

// 1 year 2 mons -3 days +04:05:06.5
std::optional<TimeSpan> ScanPostgresSpan(TimeText rest) {
  TimeSpan span;
  do {
    const int sign = !rest.Take('+') && rest.Take('-') ? -1 : 1;
    int64_t count = 0;
    if (!rest.TakeNumber(1, 10, count)) return std::nullopt;
    if (rest.Take(':')) {
      int minutes = 0;
      int seconds = 0;
      int32_t nanos = 0;
      if (!rest.TakeNumber(2, 2, minutes) || !rest.Take(':') || !rest.TakeNumber(2, 2, seconds) || minutes > 59 ||
          seconds > 59 || (rest.Take('.') && !rest.TakeNanos(nanos))) {
        return std::nullopt;
      }
      span.nanos = sign * ((__int128{count * 60 + minutes} * 60 + seconds) * kNanosPerSecond + nanos);
      break;
    }
    if (rest.TakeWord(" year")) {
      span.months += sign * count * 12;
    } else if (rest.TakeWord(" mon")) {
      span.months += sign * count;
    } else if (rest.TakeWord(" day")) {
      span.days += sign * count;
    } else {
      return std::nullopt;
    }
    rest.Take('s');
  } while (rest.Take(' '));
  return rest.done() ? std::optional(span) : std::nullopt;
}

}  // namespace

std::optional<TimeSpan> ScanTimeSpan(std::string_view text) {
  constexpr int64_t kLargestCount = 1'000'000'000'000'000;
  TimeText rest(text);
  const int sign = rest.Take('-') ? -1 : 1;
  if (!rest.Take('P')) return ScanPostgresSpan(TimeText(text));
  TimeSpan span;
  std::string_view units = "YMWD";
  bool in_time = false;
  do {
    if (!in_time && rest.Take('T')) {
      in_time = true;
      units = "HMS";
    }
    const int part_sign = rest.Take('-') ? -sign : sign;
    __int128 count = 0;
    int32_t nanos = 0;
    if (!rest.TakeNumber(1, 20, count) || (rest.Take('.') && !rest.TakeNanos(nanos))) return std::nullopt;
    while (!units.empty() && !rest.Take(units.front())) units.remove_prefix(1);
    if (units.empty()) return std::nullopt;
    const char unit = units.front();
    units.remove_prefix(1);
    if ((nanos != 0 && unit != 'S') || (!in_time && count > kLargestCount)) return std::nullopt;

    if (in_time) {
      const int seconds = unit == 'H' ? 3600 : (unit == 'M' ? 60 : 1);
      span.nanos += part_sign * (count * seconds * kNanosPerSecond + nanos);
    } else if (unit == 'Y' || unit == 'M') {
      span.months += part_sign * static_cast<int64_t>(count) * (unit == 'Y' ? 12 : 1);
    } else {
      span.days += part_sign * static_cast<int64_t>(count) * (unit == 'W' ? 7 : 1);
    }
  } while (!rest.done());
  return span;
}

}  // namespace towline
