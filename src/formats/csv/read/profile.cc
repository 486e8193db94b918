#include "formats/csv/read/profile.h"

#include <arrow/type_traits.h>

#include <algorithm>
#include <bit>

#include "types/number_text.h"
#include "types/parse_time.h"

namespace towline::csv_read {

void NumberProfile::Add(const WrittenNumber& number) {
  const int fraction_digits = static_cast<int>(number.fraction.size());
  has_finite = true;
  has_exponent |= number.has_exponent;
  has_bare_exponent |= number.has_exponent && !number.signed_exponent && fraction_digits == 0;
  has_negative_zero |= number.negative && number.IsZero();
  grouped |= number.grouped;
  grouped_by_spaces |= number.grouped && number.whole.find_first_of(".,") == std::string_view::npos;
  whole_digits = std::max(whole_digits, number.whole_digits);
  scale = std::max(scale, fraction_digits);
  least_scale = std::min(least_scale, fraction_digits);

  const uint64_t largest = uint64_t{std::numeric_limits<int64_t>::max()} + (number.negative ? 1 : 0);
  fits_int64 &= number.whole_digits <= 19 && number.mantissa <= largest;
  if (double value = 0; fits_double && (number.has_exponent || number.whole_digits + fraction_digits > 15)) {
    fits_double = RoundTrip(number, value);
  }
}

std::vector<DateFormat> DateFormatsFor(const FileOptions& options) {
  using enum DateFormat::Kind;
  if (!options.date_format.empty()) return {{options.date_format}, {""}};
  return {{""},
          {"%Y-%m-%d"},
          {"%Y/%m/%d"},
          {"%d/%m/%Y", kDayFirst},
          {"%m/%d/%Y", kMonthFirst},
          {"%d.%m.%Y", kDayFirst},
          {"%m.%d.%Y", kMonthFirst},
          {"%d-%m-%Y", kDayFirst},
          {"%m-%d-%Y", kMonthFirst},
          {"%d %b %Y"},
          {"%d-%b-%Y"},
          {"%d/%b/%Y"},
          {"%b %d, %Y"},
          {"%b %d %Y"},
          {"%Y.%m.%d", kDoubtful},
          {"%d/%m/%y", kDoubtful},
          {"%m/%d/%y", kDoubtful},
          {"%d.%m.%y", kDoubtful},
          {"%d-%m-%y", kDoubtful},
          {"%d-%b-%y", kDoubtful}};
}

bool IsEndOfTime(std::string_view text) { return text == "infinity" || text == "-infinity"; }

ColumnProfile::ColumnProfile(const FileOptions& options, const std::vector<DateFormat>& formats, Type stated_type)
    : date_formats(&formats), stated(std::move(stated_type)), booleans(!stated), times(!stated) {
  const bool numbers =
      !stated || arrow::is_numeric(stated->id()) || arrow::is_decimal(stated->id()) || IsNumberText(*stated);
  point.possible = numbers && options.decimal != ',';
  comma.possible = numbers && options.decimal != '.';
  if (!stated || stated->id() == arrow::Type::DATE32 || stated->id() == arrow::Type::TIMESTAMP) {
    moments.formats = (1U << formats.size()) - 1;
  }
}

void ColumnProfile::Add(const TextCells& cells) {
  for (int64_t row = 0; row < cells.count && !IsFinal(); ++row) {
    if (!cells.IsNull(row)) Add(cells[row]);
  }
}

void ColumnProfile::Add(std::string_view value) {
  if (stated) {
    value.remove_prefix(std::min(value.size(), value.find_first_not_of(' ')));
    value = value.substr(0, value.find_last_not_of(' ') + 1);
  } else if (value.empty()) {
    has_empty = true;
    return;
  }
  constexpr size_t kExampleBytes = 100;
  if (!has_values) example = value.substr(0, kExampleBytes);
  has_values = true;
  if (point.possible || comma.possible) AddNumber(value);
  if (moments.formats != 0) AddMoment(value);
  booleans = booleans && ScanBool(value, /*guessed=*/true).has_value();
  if (Moment time; times) {
    times = ScanTimeOfDay(value, /*guessed=*/true, time);
    needs_nanos |= time.nanos % 1000 != 0;
  }
  if (++count > 2 && IsFinal()) spoiler = value.substr(0, kExampleBytes);
}

void ColumnProfile::AddNumber(std::string_view value) {
  const auto scan = [&](char mark, WrittenNumber& number) {
    return ScanNumber(value, mark, /*grouped=*/true, number) && (stated || number.plain);
  };
  WrittenNumber with_point;
  WrittenNumber with_comma;
  const bool fits_point = point.possible && scan('.', with_point);
  const bool fits_comma = comma.possible && scan(',', with_comma);
  if (!fits_point && !fits_comma) {
    if (stated) {
      has_unbounded |= arrow::is_decimal(stated->id()) && ScanNonFinite(value, /*guessed=*/true).has_value();
      return;
    }
    if (ScanNonFinite(value, /*guessed=*/true)) {
      point.has_non_finite = comma.has_non_finite = true;
      return;
    }
  }
  if (point.scale == 0 && comma.scale == 0 && (!with_point.fraction.empty() || !with_comma.fraction.empty()) &&
      (fits_point || fits_comma)) {
    example = value;
  }
  point.possible = fits_point;
  comma.possible = fits_comma;
  if (fits_point) point.Add(with_point);
  if (fits_comma) comma.Add(with_comma);
}

void ColumnProfile::AddMoment(std::string_view value) {
  // Years 1 to 9999 and as many before: longer numbers between dashes are more likely ids.
  constexpr int64_t kFirstDay = -4'371'222;
  constexpr int64_t kLastDay = 2'932'896;
  has_unbounded |= stated && IsEndOfTime(value);
  uint32_t fitting = 0;
  for (uint32_t rest = moments.formats; rest != 0; rest &= rest - 1) {
    const int format = std::countr_zero(rest);
    Moment moment;
    if (!ScanMoment(value, (*date_formats)[format].pattern, moment)) continue;
    if (!stated && (moment.days < kFirstDay || moment.days > kLastDay)) continue;
    fitting |= 1U << format;
    moments.has_time |= moment.has_time;
    moments.has_zone |= moment.has_zone;
    moments.lacks_zone |= !moment.has_zone;
    moments.fits_nanos &= moment.Ticks<kNanosPerSecond>().has_value();
    needs_nanos |= moment.nanos % 1000 != 0;
  }
  if (fitting != 0 || !stated) moments.formats = fitting;
}

}  // namespace towline::csv_read
