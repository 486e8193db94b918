// Parses the commonest spellings with vector code, a group of rows at a time. Each function returns a bit for each row
// that it took. If it took any, the others get the value 0.
#pragma once

#include <cstdint>

namespace towline::parse {

inline constexpr int kGroupRows = 64;

struct CellGroup {
  const char* text;
  const uint32_t* begins;
  const uint32_t* sizes;
};

struct NumberForm {
  char mark = '.';
  int scale = 0;
  int64_t largest = 0;  // In magnitude, once scaled.
  bool is_signed = true;
};

// Up to eight characters, with exactly `scale` digits after the mark and no leading zero, times 10^scale.
uint64_t ParseShortNumbers(const CellGroup& rows, const NumberForm& form, int64_t* values);

// What CommonDate takes.
uint64_t ParseCommonDates(const CellGroup& rows, int32_t* days);

}  // namespace towline::parse
