#include "formats/excel/cells.h"

#include <fast_float/fast_float.h>

#include <array>
#include <charconv>
#include <cmath>

#include "formats/excel/package.h"
#include "types/parse_number.h"
#include "types/parse_time.h"
#include "types/render_digits.h"

namespace towline::excel {
namespace {

constexpr int64_t kLastDayOfYear9999 = 2932896;

using records::Kind;

constexpr int64_t kMillisPerDay = 86'400'000;

CellValue MomentCell(Kind kind, int64_t days, uint32_t seconds, uint32_t nanos) {
  std::array<char, 96> text{};
  char* end = text.data();
  if (kind != Kind::kTime) end = render::PutDate(days, end);
  if (kind == Kind::kTimestamp) *end++ = ' ';
  if (kind != Kind::kDate) end = render::PutClock(seconds, nanos, end);
  return {kind, {text.data(), end}};
}

// A serial counts days. Excel's finest step is a millisecond, and what lies below that is the double's rounding.
std::optional<CellValue> SerialCell(double serial, Shown shown, bool from_1904) {
  constexpr double kMostDays = 4e6;
  if (!(std::abs(serial) < kMostDays)) return std::nullopt;
  const int64_t millis = std::llround(serial * kMillisPerDay);
  if (shown == Shown::kElapsed) {
    const int64_t span = std::abs(millis);
    const std::string fraction = span % 1000 == 0 ? "" : fmt::format(".{:03}", span % 1000);
    return CellValue{Kind::kDuration, fmt::format("PT{0}{1}H{0}{2}M{0}{3}{4}S", millis < 0 ? "-" : "", span / 3'600'000,
                                                  span / 60'000 % 60, span / 1000 % 60, fraction)};
  }
  const auto [day, rest] = render::DivideDown(millis, kMillisPerDay);
  const auto cell = [&](Kind kind, int64_t days) {
    return MomentCell(kind, days, rest / 1000, rest % 1000 * 1'000'000);
  };
  if (day == 0 && (shown == Shown::kTime || (shown == Shown::kDateAndTime && !from_1904))) return cell(Kind::kTime, 0);

  // The 1900 system has a January 0 and a February 29 that never were.
  constexpr int64_t kLeapDayOf1900 = 60;
  constexpr int64_t kDaysTo1970From1899December30 = 25569;
  constexpr int64_t kDaysTo1970From1904 = 24107;
  if (!from_1904 && (day == 0 || day == kLeapDayOf1900)) return std::nullopt;
  const int64_t days = from_1904 ? day - kDaysTo1970From1904
                                 : day - kDaysTo1970From1899December30 + (day > 0 && day < kLeapDayOf1900 ? 1 : 0);
  if (days < render::kFirstDayOfYear1 || days > kLastDayOfYear9999) return std::nullopt;
  return cell(shown == Shown::kDate && rest == 0 ? Kind::kDate : Kind::kTimestamp, days);
}

}  // namespace

Shown ShownByBuiltInFormat(int id) {
  const auto among = [&](int first, int last) { return id >= first && id <= last; };
  if (id == 46 || id == 79) return Shown::kElapsed;
  if (id == 22 || id == 77) return Shown::kDateAndTime;
  // Those from 27 to 36 and 50 to 58 are East Asian, and those from 71 Thai.
  if (among(18, 21) || among(32, 33) || among(45, 47) || among(75, 80)) return Shown::kTime;
  return among(14, 17) || among(27, 36) || among(50, 58) || among(71, 81) ? Shown::kDate : Shown::kNumber;
}

Shown ShownByFormatCode(std::string_view code) {
  std::string letters;
  for (size_t at = 0; at < code.size() && code[at] != ';'; ++at) {
    const char c = code[at];
    if (c == '"' || c == '[') {
      const size_t end = std::min(code.find(c == '"' ? '"' : ']', at + 1), code.size());
      const std::string_view inside = code.substr(at + 1, end - at - 1);
      if (c == '[' && !inside.empty() && inside.find_first_not_of("hmsHMS") == std::string_view::npos)
        return Shown::kElapsed;
      at = end;
    } else if (c == '\\' || c == '_' || c == '*') {
      ++at;
    } else {
      letters += c;
    }
  }
  const auto has = [&](std::string_view any) { return letters.find_first_of(any) != std::string::npos; };
  if (has("hsHS")) return has("dyDY") ? Shown::kDateAndTime : Shown::kTime;
  return has("dmyDMY") ? Shown::kDate : Shown::kNumber;
}

std::optional<CellValue> NumberCell(std::string_view stored, Shown shown, bool from_1904) {
  WrittenNumber number;
  if (!ScanNumber(stored, '.', false, number)) return std::nullopt;
  const bool whole = number.plain && number.fraction.empty() && !number.has_exponent;
  if (whole && shown == Shown::kNumber) return CellValue{Kind::kNumber, std::string(stored)};
  double value = 0;
  if (shown != Shown::kNumber && fast_float::from_chars(stored.begin(), stored.end(), value).ec == std::errc()) {
    if (auto moment = SerialCell(value, shown, from_1904)) return moment;
  }
  // Excel stores 0.1 as 0.10000000000000001. Digits that are not those of a double are kept.
  if (!RoundTrip(number, value)) return CellValue{number.plain ? Kind::kNumber : Kind::kString, std::string(stored)};
  return CellValue{Kind::kNumber, fmt::format("{}", value)};
}

CellValue IsoDateCell(std::string_view stored) {
  // A workbook has no time zones.
  const std::string_view text = stored.ends_with('Z') ? stored.substr(0, stored.size() - 1) : stored;
  Moment moment;
  const bool dated = ScanMoment(text, "", moment);
  if ((!dated && !ScanTimeOfDay(text, false, moment)) || moment.has_zone || moment.nanos % 1000 != 0 ||
      moment.days < render::kFirstDayOfYear1 || moment.days > kLastDayOfYear9999) {
    return {Kind::kString, std::string(stored)};
  }
  return MomentCell(!dated            ? Kind::kTime
                    : moment.has_time ? Kind::kTimestamp
                                      : Kind::kDate,
                    moment.days, moment.seconds, moment.nanos);
}

void AppendCellText(pugi::xml_node element, std::string& text) {
  // A character that XML cannot hold is stored as _x000D_.
  constexpr size_t kEscapeBytes = 7;
  for (const pugi::xml_node part : element.children()) {
    std::string_view rest = part.value();
    for (size_t at = 0; (at = rest.find("_x")) != std::string_view::npos && at + kEscapeBytes <= rest.size();) {
      text += rest.substr(0, at);
      rest.remove_prefix(at);
      uint16_t code = 0;
      const char* last = &rest[kEscapeBytes - 1];
      const bool escape =
          std::from_chars(&rest[2], last, code, 16).ptr == last && *last == '_' && xml::AppendCharacter(code, text);
      if (!escape) text += '_';
      rest.remove_prefix(escape ? kEscapeBytes : 1);
    }
    text += rest;
  }
}

void AppendRichText(pugi::xml_node string, std::string& text) {
  for (const pugi::xml_node child : string.children()) {
    if (IsNamed(child, "t")) AppendCellText(child, text);
    if (IsNamed(child, "r")) AppendCellText(ChildNamed(child, "t"), text);
  }
}

}  // namespace towline::excel
