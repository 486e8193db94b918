#pragma once

#include <string>

namespace towline {

// How values are written as text. The standard spelling is one that PostgreSQL and DuckDB read back exactly:
//   true, 1.5, NaN, Infinity, 2024-01-31, 0044-03-15 BC, 12:30:00.25, 2024-01-31 12:30:00, 2024-01-31 12:30:00+00,
//   \x00ff for bytes, and JSON for nested values.
struct Spelling {
  char decimal = '.';
  std::string date_format;  // As for strftime. Empty: ISO 8601.
};

}  // namespace towline
