#include "connectors/postgres/odd_values.h"

#include <arrow/array/builder_binary.h>

#include <chrono>

#include "types/render.h"

namespace towline::postgres {
namespace {

// The calendar repeats every 400 years, so a year that std::chrono cannot count is spelled from an earlier one.
std::string FarTimestampText(int64_t micros, bool with_zone) {
  using namespace std::chrono;
  constexpr int kCycles = 730;
  constexpr int64_t kCycleDays = 146'097;
  const year_month_day date(sys_days(days(micros / kDayMicros - kCycles * kCycleDays + kEpochDays)));
  const hh_mm_ss time(microseconds(micros % kDayMicros));
  return fmt::format("{}-{:02}-{:02} {:02}:{:02}:{:02}.{:06}{}", static_cast<int>(date.year()) + kCycles * 400,
                     static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()), time.hours().count(),
                     time.minutes().count(), time.seconds().count(), time.subseconds().count(), with_zone ? "+00" : "");
}

}  // namespace

std::string OddValueText(Kind kind, std::string_view bytes) {
  if (kind == Kind::kTime) return "24:00:00";
  if (kind == Kind::kNumeric) return bytes[4] == '\xC0' ? "NaN" : bytes[4] == '\xD0' ? "Infinity" : "-Infinity";
  if (bytes[0] == '\x80') return "-infinity";
  if (kind == Kind::kDate) return "infinity";
  const auto micros = LoadBig<int64_t>(&bytes.front());
  return micros == std::numeric_limits<int64_t>::max() ? "infinity"
                                                       : FarTimestampText(micros, kind == Kind::kTimestampTz);
}

std::string_view OddValueExample(Kind kind) {
  if (kind == Kind::kArray) return "arrays of many dimensions";
  return kind == Kind::kNumeric ? "NaN" : kind == Kind::kTime ? "24:00:00" : "infinity";
}

bool IsOddValueText(Kind kind, std::string_view text) {
  if (kind == Kind::kTime) return text == "24:00:00";
  if (text == "infinity" || text == "-infinity") return true;
  return kind != Kind::kDate && text.starts_with("2942") && text.find('-') == 6;
}

std::string OddValueCondition(const PgType& type, const std::string& value) {
  switch (type.kind) {
    case Kind::kNumeric:
      return value + " = 'NaN'::numeric";
    case Kind::kTime:
      return value + " = '24:00'::time";
    case Kind::kDate:
      return fmt::format("NOT isfinite({})", value);
    case Kind::kTimestamp:
    case Kind::kTimestampTz:
      return fmt::format("{0} = '-infinity' OR {0} > '{1}'", value, FarTimestampText(kLastArrowTimestamp, true));
    default:
      std::string condition = fmt::format("array_ndims({0}) > 1 OR array_lower({0}, 1) <> 1", value);
      if (type.element->kind == Kind::kArray || !HasOddValues(*type.element)) return condition;
      return fmt::format("{} OR EXISTS (SELECT FROM unnest({}) AS elements(element) WHERE {})", condition, value,
                         OddValueCondition(*type.element, "elements.element"));
  }
}

Result<Column> RenderWithOddValues(const Column& column, const std::vector<OddValue>& odd_values) {
  ARROW_ASSIGN_OR_RAISE(auto rendered, RenderColumn(column));
  if (odd_values.empty()) return rendered;
  arrow::StringBuilder builder;
  const arrow::ArraySpan plain(*rendered->data());
  for (const OddValue& odd : odd_values) {
    ARROW_RETURN_NOT_OK(builder.AppendArraySlice(plain, builder.length(), odd.row - builder.length()));
    ARROW_RETURN_NOT_OK(builder.Append(odd.text));
  }
  ARROW_RETURN_NOT_OK(builder.AppendArraySlice(plain, builder.length(), plain.length - builder.length()));
  return builder.Finish();
}

}  // namespace towline::postgres
