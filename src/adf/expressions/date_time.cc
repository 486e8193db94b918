#include "adf/expressions/date_time.h"

#include <algorithm>
#include <array>
#include <optional>
#include <span>
#include <utility>

#include "adf/json.h"

namespace towline::adf {
namespace {

namespace chrono = std::chrono;
using namespace std::chrono_literals;

constexpr std::array<std::string_view, 12> kMonths = {"January",   "February", "March",    "April",
                                                      "May",       "June",     "July",     "August",
                                                      "September", "October",  "November", "December"};
constexpr std::array<std::string_view, 7> kWeekdays = {"Sunday",   "Monday", "Tuesday", "Wednesday",
                                                       "Thursday", "Friday", "Saturday"};
constexpr size_t kFractionDigits = 7;

bool InRange(DateTime value) {
  return value.time >= chrono::sys_days(1y / 1 / 1) && value.time < chrono::sys_days(10000y / 1 / 1);
}

Status OutOfRange() { return BadData("the time is outside the years 1 to 9999"); }

class Scanner {
 public:
  explicit Scanner(std::string_view text) : text_(Trimmed(text)) {}

  std::optional<DateTime> Whole() {
    const std::optional<chrono::year_month_day> date = Date();
    if (!date || !date->ok()) return std::nullopt;
    DateTime value{chrono::sys_days(*date)};
    Skip(" ,");
    if (Take("T") || StartsWithDigit()) {
      const std::optional<Ticks> time = TimeOfDay();
      if (!time) return std::nullopt;
      value.time += *time;
    }
    Skip(" ");
    value.utc = Take("Z") || Take("GMT") || Take("UTC");
    const int sign = Take("+") ? 1 : Take("-") ? -1 : 0;
    if (sign != 0) {
      const int hours = Number(Digits(2));
      Take(":");
      const int minutes = StartsWithDigit() ? Number(Digits(2)) : 0;
      if (hours < 0 || hours > 14 || minutes > 59) return std::nullopt;
      value = {value.time - sign * chrono::minutes(hours * 60 + minutes), true};
    }
    if (!text_.empty() || !InRange(value)) return std::nullopt;
    return value;
  }

 private:
  std::optional<chrono::year_month_day> Date() {
    Name(kWeekdays);
    int month = 0;
    std::array<std::string_view, 3> numbers;
    size_t count = 0;
    while (count + (month != 0 ? 1 : 0) < 3) {
      const std::string_view before = text_;
      Skip(count == 0 && month == 0 ? " ," : " ,-/.");
      if (const int named = month == 0 ? Name(kMonths) : 0; named != 0) {
        month = named;
        continue;
      }
      numbers[count] = Digits(4);
      if (StartsWithDigit()) return std::nullopt;
      if (numbers[count].empty() || text_.starts_with(':')) {
        text_ = before;
        break;
      }
      ++count;
    }
    if (count + (month != 0 ? 1 : 0) < 2) return std::nullopt;

    // The year is first or last, and the month comes before the day.
    std::span<const std::string_view> rest(numbers.data(), count);
    const bool year_first = rest.front().size() > 2;
    const std::string_view year_digits = year_first ? rest.front() : rest.back();
    rest = rest.subspan(year_first ? 1 : 0, count - 1);
    if (month == 0) month = Number(std::exchange(rest, rest.subspan(1)).front());
    int year = Number(year_digits);
    if (year_digits.size() <= 2) {
      if (rest.empty()) return std::nullopt;
      year += year < 50 ? 2000 : 1900;
    }
    const int day = rest.empty() ? 1 : Number(rest.front());
    if (month > 12 || day > 31) return std::nullopt;
    return chrono::year(year) / month / day;
  }

  std::optional<Ticks> TimeOfDay() {
    int hour = Number(Digits(2));
    const bool has_minute = Take(":");
    const int minute = has_minute ? Number(Digits(2)) : 0;
    const int second = Take(":") ? Number(Digits(2)) : 0;
    Ticks fraction{};
    if (Take(".") || Take(",")) {
      std::string digits(Digits(std::string_view::npos));
      if (digits.empty()) return std::nullopt;
      digits.resize(kFractionDigits + 1, '0');
      fraction = Ticks((Number(digits) + 5) / 10);
    }
    Skip(" ");
    if (const bool afternoon = Take("PM"); afternoon || Take("AM")) {
      if (hour < 0 || (hour > 12 && !afternoon)) return std::nullopt;
      hour = hour % 12 + (afternoon ? 12 : 0);
    } else if (!has_minute) {
      return std::nullopt;
    }
    if (hour < 0 || hour > 23 || minute < 0 || minute > 59 || second < 0 || second > 59) return std::nullopt;
    return chrono::seconds((hour * 60 + minute) * 60 + second) + fraction;
  }

  // In full or by three letters. Counts from 1, and gives 0 for none.
  int Name(std::span<const std::string_view> names) {
    for (size_t i = 0; i < names.size(); ++i) {
      if (Take(names[i]) || Take(names[i].substr(0, 3))) return static_cast<int>(i + 1);
    }
    return 0;
  }

  static int Number(std::string_view digits) {
    if (digits.empty()) return -1;
    return std::ranges::fold_left(digits, 0, [](int sum, char digit) { return sum * 10 + (digit - '0'); });
  }

  std::string_view Digits(size_t most) {
    const std::string_view digits = text_.substr(0, std::min(most, text_.find_first_not_of("0123456789")));
    text_.remove_prefix(digits.size());
    return digits;
  }

  bool Take(std::string_view token) {
    if (!SameName(text_.substr(0, token.size()), token)) return false;
    text_.remove_prefix(token.size());
    return true;
  }

  bool StartsWithDigit() const { return !text_.empty() && text_[0] >= '0' && text_[0] <= '9'; }
  void Skip(std::string_view characters) {
    text_.remove_prefix(std::min(text_.find_first_not_of(characters), text_.size()));
  }

  std::string_view text_;
};

// Empty for a letter that is no standard pattern.
std::string_view StandardPattern(char letter) {
  switch (letter) {
    case 'd':
      return "M/d/yyyy";
    case 'D':
      return "dddd, MMMM d, yyyy";
    case 'f':
      return "dddd, MMMM d, yyyy h:mm tt";
    case 'F':
    case 'U':
      return "dddd, MMMM d, yyyy h:mm:ss tt";
    case 'g':
      return "M/d/yyyy h:mm tt";
    case 'G':
      return "M/d/yyyy h:mm:ss tt";
    case 'm':
    case 'M':
      return "MMMM d";
    case 'o':
    case 'O':
      return "yyyy-MM-ddTHH:mm:ss.fffffffK";
    case 'r':
    case 'R':
      return "ddd, dd MMM yyyy HH:mm:ss 'GMT'";
    case 's':
      return "yyyy-MM-ddTHH:mm:ss";
    case 't':
      return "h:mm tt";
    case 'T':
      return "h:mm:ss tt";
    case 'u':
      return "yyyy-MM-dd HH:mm:ssZ";
    case 'y':
    case 'Y':
      return "MMMM yyyy";
    default:
      return {};
  }
}

// Appends what `count` of `letter` stand for in a custom pattern.
void AppendField(DateTime value, char letter, size_t count, std::string& text) {
  const chrono::sys_days day = chrono::floor<chrono::days>(value.time);
  const chrono::year_month_day date = day;
  const chrono::hh_mm_ss clock(value.time - day);
  const auto number = [&](int64_t field) { return fmt::format("{:0{}}", field, std::min<size_t>(count, 2)); };
  const auto name = [&](std::string_view full) { return std::string(count == 3 ? full.substr(0, 3) : full); };
  const int year = static_cast<int>(date.year());
  const unsigned month = static_cast<unsigned>(date.month());
  switch (letter) {
    case 'y':
      text += fmt::format("{:0{}}", count <= 2 ? year % 100 : year, count);
      break;
    case 'M':
      text += count <= 2 ? number(month) : name(kMonths[month - 1]);
      break;
    case 'd':
      text +=
          count <= 2 ? number(static_cast<unsigned>(date.day())) : name(kWeekdays[chrono::weekday(day).c_encoding()]);
      break;
    case 'H':
      text += number(clock.hours().count());
      break;
    case 'h':
      text += number(chrono::make12(clock.hours()).count());
      break;
    case 'm':
      text += number(clock.minutes().count());
      break;
    case 's':
      text += number(clock.seconds().count());
      break;
    case 't':
      text += std::string_view(chrono::is_am(clock.hours()) ? "AM" : "PM").substr(0, count);
      break;
    case 'g':
      text += "A.D.";
      break;
    case 'K':
      text.append(value.utc ? count : 0, 'Z');
      break;
    // The offset of the machine's zone, which in the service is UTC.
    case 'z':
      text += count == 1 ? "+0" : count == 2 ? "+00" : "+00:00";
      break;
    case 'f':
    case 'F': {
      std::string digits = fmt::format("{:07}", clock.subseconds().count()).substr(0, count);
      if (letter == 'F') digits.erase(digits.find_last_not_of('0') + 1);
      if (digits.empty() && text.ends_with('.')) text.pop_back();
      text += digits;
      break;
    }
    default:
      text.append(count, letter);
  }
}

}  // namespace

Result<DateTime> ParseDateTime(std::string_view text) {
  const std::optional<DateTime> value = Scanner(text).Whole();
  if (!value) return BadData("{} is not a time; write it as in 2018-03-15T13:27:36Z", Excerpt(text));
  return *value;
}

Result<std::string> FormatDateTime(DateTime value, std::string_view pattern) {
  if (!InRange(value)) return OutOfRange();
  const auto refuse = [&](std::string_view why) {
    return BadData("{} is not a date pattern: {}", Excerpt(pattern), why);
  };
  const std::string_view custom = pattern.size() > 1 ? pattern : StandardPattern(pattern.empty() ? 'G' : pattern[0]);
  if (custom.empty()) return refuse("one letter names a standard pattern; put % before it for that field alone");

  std::string text;
  for (size_t i = 0; i < custom.size();) {
    const char letter = custom[i];
    if (letter == '\'' || letter == '"') {
      for (++i; i < custom.size() && custom[i] != letter; ++i) {
        if (custom[i] == '\\' && i + 1 < custom.size()) ++i;
        text += custom[i];
      }
      if (i++ == custom.size()) return refuse("a quote is not closed");
    } else if (letter == '\\' || letter == '%') {
      if (i + 1 == custom.size()) return refuse("it ends in an escape");
      if (letter == '\\') text += custom[i + 1];
      if (letter == '%') AppendField(value, custom[i + 1], 1, text);
      i += 2;
    } else {
      const size_t count = std::min(custom.find_first_not_of(letter, i), custom.size()) - i;
      if ((letter == 'f' || letter == 'F') && count > kFractionDigits) return refuse("a second has seven decimals");
      AppendField(value, letter, count, text);
      i += count;
    }
  }
  return text;
}

Result<DateTime> AddToTime(DateTime value, int64_t count, std::string_view unit) {
  static constexpr std::array<std::pair<std::string_view, chrono::seconds>, 7> kUnits = {{{"Second", 1s},
                                                                                          {"Minute", 1min},
                                                                                          {"Hour", 1h},
                                                                                          {"Day", chrono::days(1)},
                                                                                          {"Week", chrono::weeks(1)},
                                                                                          {"Month", chrono::months(1)},
                                                                                          {"Year", chrono::years(1)}}};
  const auto* found = std::ranges::find_if(kUnits, [&](const auto& known) { return SameName(known.first, unit); });
  if (found == kUnits.end()) {
    return BadData("the unit must be Second, Minute, Hour, Day, Week, Month or Year, not {}", Excerpt(unit));
  }
  const chrono::seconds length = found->second;
  const int64_t most = chrono::years(10000) / length;
  if (count > most || count < -most) return OutOfRange();

  if (length < chrono::months(1)) {
    value.time += length * count;
  } else {
    const chrono::sys_days day = chrono::floor<chrono::days>(value.time);
    chrono::year_month_day date = chrono::year_month_day(day) + chrono::months(length * count / chrono::months(1));
    if (!date.ok()) date = date.year() / date.month() / chrono::last;
    value.time += chrono::sys_days(date) - day;
  }
  if (!InRange(value)) return OutOfRange();
  return value;
}

}  // namespace towline::adf
