// The loops that write values as text, a column at a time. Each row has a cursor of its own, so a caller can build
// whole lines in place, and no row waits for the length of the one before it.
#pragma once

#include <arrow/array.h>
#include <arrow/util/bit_util.h>

#include <bit>
#include <cstring>
#include <optional>
#include <span>
#include <string_view>

namespace towline::render {

// Writing a cell may spoil this many bytes after it.
inline constexpr int kOverrunBytes = 64;

// Where and how to write some rows of one column.
struct Cells {
  static constexpr size_t kMostRows = 64;

  int64_t first_row = 0;
  std::span<char*> cursors;  // One for each row. Each is moved past its cell.
  std::string_view null_text;
  char terminator = '\0';  // Ends every cell.
  char decimal = '.';
};

struct Kernel {
  int most_bytes = 0;         // Of one value.
  std::string_view alphabet;  // Every character that it may write, but for the decimal mark.
  void (*write)(const arrow::ArrayData& column, const Cells& cells) = nullptr;
};

// For the canonical types whose text has a bounded length: all but text, binary, json and the nested ones.
std::optional<Kernel> KernelFor(const arrow::DataType& type);

// A bit for each of the rows, set where it is not NULL.
uint64_t ValidRows(const arrow::ArrayData& column, const Cells& cells);

// `put(i, out)` writes the value in row `first_row + i`, and returns its end.
template <typename Put>
[[gnu::flatten]] void WriteCells(const arrow::ArrayData& column, const Cells& cells, Put put) {
  // Copies, because a write through a char pointer could change any of these as far as the compiler knows.
  char** const cursors = cells.cursors.data();
  const size_t count = cells.cursors.size();
  const char terminator = cells.terminator;
  const uint64_t all = ~uint64_t{0} >> (Cells::kMostRows - count);
  const uint64_t valid = ValidRows(column, cells);
  for (uint64_t rows = valid; rows != 0; rows &= rows - 1) {
    const int i = std::countr_zero(rows);
    char* const end = put(i, cursors[i]);
    *end = terminator;
    cursors[i] = end + 1;
  }
  const std::string_view null_text = cells.null_text;
  for (uint64_t rows = all & ~valid; rows != 0; rows &= rows - 1) {
    const int i = std::countr_zero(rows);
    char* end = cursors[i];
    for (const char c : null_text) *end++ = c;
    *end = terminator;
    cursors[i] = end + 1;
  }
}

}  // namespace towline::render
