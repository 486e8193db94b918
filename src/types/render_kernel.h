// The loops that write values as text, a column at a time. Each row has a cursor of its own, so a caller can build
// whole lines in place, and no row waits for the length of the one before it.
#pragma once

#include <arrow/array.h>

#include <bit>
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

// Calls `visit(i)` for each bit that is set.
template <typename Visit>
[[gnu::always_inline]] inline void ForEachRow(uint64_t rows, Visit visit) {
  if (rows == ~uint64_t{0}) {
#pragma GCC unroll 2
    for (size_t i = 0; i < Cells::kMostRows; ++i) visit(i);
  } else {
    for (; rows != 0; rows &= rows - 1) visit(std::countr_zero(rows));
  }
}

// Writes the cells that are NULL, and returns a bit for each of the others.
uint64_t WriteNullCells(const arrow::ArrayData& column, const Cells& cells);

}  // namespace towline::render
