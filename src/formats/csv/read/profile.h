// What a column's values have in common: which types and spellings can hold them all.
#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <string>
#include <string_view>
#include <vector>

#include "core/spec.h"
#include "types/parse.h"
#include "types/parse_number.h"

namespace towline::csv_read {

// The values, read as numbers with one decimal mark.
struct NumberProfile {
  bool possible = true;
  bool has_finite = false;
  bool has_non_finite = false;
  bool has_exponent = false;
  bool has_bare_exponent = false;  // 1e5, which is as likely an id.
  bool has_negative_zero = false;
  bool grouped = false;
  bool grouped_by_spaces = false;  // Or by apostrophes.
  bool fits_int64 = true;
  bool fits_double = true;
  int whole_digits = 0;
  int scale = 0;
  int least_scale = std::numeric_limits<int>::max();

  void Add(const WrittenNumber& number);
};

struct DateFormat {
  enum class Kind {
    kPlain,
    kDayFirst,
    kMonthFirst,
    kDoubtful,  // Never guessed, but worth a note: a year of two digits, or what may be a version.
  };
  std::string pattern;  // Empty: ISO 8601.
  Kind kind = Kind::kPlain;
};

// The formats to try, the likeliest first.
std::vector<DateFormat> DateFormatsFor(const FileOptions& options);

// The values, read as dates or timestamps.
struct MomentProfile {
  uint32_t formats = 0;  // A bit for each that reads them all.
  bool has_time = false;
  bool has_zone = false;
  bool lacks_zone = false;
  bool fits_nanos = true;
};

// Whether this is "infinity" or "-infinity", as databases spell the ends of time.
bool IsEndOfTime(std::string_view text);

struct ColumnProfile {
  // With a `stated` type only the spelling is open, and values that fit none are left for the kernels to report.
  ColumnProfile(const FileOptions& options, const std::vector<DateFormat>& formats, Type stated_type);

  void Add(const TextCells& cells);
  void Add(std::string_view value);

  // No further value can change what it says.
  bool IsFinal() const { return !point.possible && !comma.possible && moments.formats == 0 && !booleans && !times; }

  const std::vector<DateFormat>* date_formats;
  Type stated;
  std::string example;  // The first value, or the first with a decimal mark.
  std::string spoiler;  // The value that left only text, where several before it had a type in common.
  int64_t count = 0;    // Of the values seen.
  bool has_values = false;
  bool has_empty = false;      // Empty text, which is not counted as a value.
  bool has_unbounded = false;  // NaN or infinity, which the stated type lacks but the target's column may have.
  bool booleans;
  bool times;
  bool needs_nanos = false;
  NumberProfile point;
  NumberProfile comma;
  MomentProfile moments;

 private:
  void AddNumber(std::string_view value);
  void AddMoment(std::string_view value);
};

}  // namespace towline::csv_read
