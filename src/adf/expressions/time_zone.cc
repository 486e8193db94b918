#include <unicode/strenum.h>
#include <unicode/timezone.h>

#include <map>
#include <memory>

#include "adf/expressions/date_time.h"
#include "adf/json.h"

namespace towline::adf {
namespace {

// ICU knows a Windows name only in its exact spelling.
icu::UnicodeString ExactWindowsName(std::string_view name) {
  static const auto kByLowerName = [] {
    std::map<std::string, icu::UnicodeString> names;
    UErrorCode error = U_ZERO_ERROR;
    const std::unique_ptr<icu::StringEnumeration> zones(icu::TimeZone::createEnumeration(error));
    while (const icu::UnicodeString* zone = U_SUCCESS(error) ? zones->snext(error) : nullptr) {
      icu::UnicodeString windows;
      std::string text;
      icu::TimeZone::getWindowsID(*zone, windows, error).toUTF8String(text);
      names[LowerName(text)] = windows;
    }
    return names;
  }();
  const auto found = kByLowerName.find(LowerName(name));
  return found == kByLowerName.end() ? icu::UnicodeString() : found->second;
}

Result<std::unique_ptr<icu::TimeZone>> FindZone(std::string_view name) {
  const icu::UnicodeString given = icu::UnicodeString::fromUTF8(name);
  icu::UnicodeString id;
  UErrorCode error = U_ZERO_ERROR;
  // Without a slash ICU would also take abbreviations, which are ambiguous: its BST is Bangladesh.
  if (name.contains('/')) {
    id = given;
  } else if (icu::TimeZone::getIDForWindowsID(given, nullptr, id, error).isEmpty()) {
    icu::TimeZone::getIDForWindowsID(ExactWindowsName(name), nullptr, id, error);
  }
  std::unique_ptr<icu::TimeZone> zone(icu::TimeZone::createTimeZone(id));
  if (*zone == icu::TimeZone::getUnknown()) {
    return BadData("there is no time zone {}; use a Windows name, such as Pacific Standard Time", Excerpt(name));
  }
  return zone;
}

std::chrono::milliseconds OffsetAt(const icu::TimeZone& zone, std::chrono::sys_time<Ticks> time, bool local) {
  int32_t standard = 0;
  int32_t daylight = 0;
  UErrorCode error = U_ZERO_ERROR;
  const auto since_epoch = std::chrono::floor<std::chrono::milliseconds>(time.time_since_epoch());
  zone.getOffset(static_cast<UDate>(since_epoch.count()), static_cast<UBool>(local), standard, daylight, error);
  return std::chrono::milliseconds(standard + daylight);
}

}  // namespace

Result<DateTime> FromUtc(DateTime value, std::string_view zone) {
  ARROW_ASSIGN_OR_RAISE(const auto rules, FindZone(zone));
  return DateTime{value.time + OffsetAt(*rules, value.time, false), SameName(zone, "UTC")};
}

Result<DateTime> ToUtc(DateTime value, std::string_view zone) {
  ARROW_ASSIGN_OR_RAISE(const auto rules, FindZone(zone));
  const auto time = value.time - OffsetAt(*rules, value.time, true);
  if (time + OffsetAt(*rules, time, false) != value.time) {
    return BadData("the clocks of {} skip {}", zone, FormatDateTime(value, "s").ValueOr("that time"));
  }
  return DateTime{time, true};
}

}  // namespace towline::adf
