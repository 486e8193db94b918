// Text to values.
#pragma once

#include <cstdint>
#include <string_view>

#include "types/canonical.h"
#include "types/spelling.h"

namespace towline {

// Parses a utf8 column into a canonical type that is not nested. NULL stays NULL. Fails with kBadData, quoting the
// first value that the type cannot hold exactly. A float holds a number if it is the same when printed again.
Result<Column> ParseColumn(const arrow::StringArray& text, const Type& type, const Spelling& spelling = {});

// The kernels load whole words, so this many bytes must be readable after the end of every cell.
inline constexpr size_t kCellPadding = 64;

// A column of valid UTF-8 texts that lie anywhere in one buffer. Together they are shorter than 2 GiB. `begins` and
// `sizes` go on with zeros to a multiple of 64 rows.
struct TextCells {
  const char* text = nullptr;
  const uint32_t* begins = nullptr;
  const uint32_t* sizes = nullptr;  // 0 for NULL.
  int64_t count = 0;
  int64_t null_count = 0;
  std::shared_ptr<arrow::Buffer> validity;  // Set where there are NULLs, in whole 64-bit words with spare bits clear.

  std::string_view operator[](int64_t row) const { return {text + begins[row], sizes[row]}; }
  bool IsNull(int64_t row) const { return null_count > 0 && !arrow::bit_util::GetBit(validity->data(), row); }
};

struct ParseRules {
  Spelling spelling;
  bool grouped = false;  // Thousands may be set apart: 1,234.5.

  // Nobody stated the type, so text that says more than its value does not fit: 007, +1, " 1 ", 1.0 as an integer.
  bool guessed = false;
};

// As ParseColumn. Where it fails on a value, `misfit` is set to that value's row.
Result<std::shared_ptr<arrow::ArrayData>> ParseCells(const TextCells& cells, const Type& type, const ParseRules& rules,
                                                     int64_t& misfit);

// Takes "true" and "false" in any case. Unless `guessed`, also t, f, yes, no, y, n, on, off, 1 and 0.
std::optional<bool> ScanBool(std::string_view text, bool guessed);

}  // namespace towline
