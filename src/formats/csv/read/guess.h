// Chooses each column's type and spelling from its profile. A guess never changes a value.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "formats/csv/read/profile.h"

namespace towline::csv_read {

struct ColumnReading {
  Type type = arrow::utf8();
  ParseRules rules{.guessed = true};

  // Text that holds numbers in the spelling of `rules`, delivered in the standard one.
  bool respelled = false;

  // Text that holds ISO 8601 dates or timestamps, and the ends of time.
  bool unbounded_moments = false;

  // The values seen do not say how later ones are to be read, and a misreading might go unnoticed.
  bool unsettled = false;

  std::string doubt;  // The values can be read in two ways: why, and the option that decides.
  std::string note;   // What was chosen, where that is not obvious.
};

struct GuessSetting {
  const FileOptions& options;
  char delimiter = ',';
  bool text_target = false;
};

// One column may settle another: a file has one decimal mark, and one order of day and month.
std::vector<ColumnReading> ChooseReadings(std::span<const ColumnProfile> profiles, const GuessSetting& setting);

}  // namespace towline::csv_read
