// The values of numeric, date, time and timestamp columns that their Arrow types cannot hold: NaN, infinity, 24:00 and
// the last thirty years of PostgreSQL's calendar.
#pragma once

#include <arrow/array.h>

#include <cstdint>
#include <limits>
#include <string>
#include <string_view>
#include <vector>

#include "connectors/postgres/bytes.h"
#include "connectors/postgres/pg_type.h"

namespace towline::postgres {

// The last timestamp, as the server counts, that Arrow can count too.
inline constexpr int64_t kLastArrowTimestamp = std::numeric_limits<int64_t>::max() - kEpochMicros;

// The server's text for an odd value in binary form.
std::string OddValueText(Kind kind, std::string_view bytes);

std::string_view OddValueExample(Kind kind);

// Whether the text is that of an odd date, time or timestamp.
bool IsOddValueText(Kind kind, std::string_view text);

// SQL that is true where `value` cannot be read as ArrowTypeOf(type). For a type that HasOddValues.
std::string OddValueCondition(const PgType& type, const std::string& value);

struct OddValue {
  int64_t row = 0;
  std::string text;
};

// Renders `column`, with these texts in these rows, which ascend.
Result<Column> RenderWithOddValues(const Column& column, const std::vector<OddValue>& odd_values);

}  // namespace towline::postgres
