// Text as CSV fields.
#pragma once

#include <arrow/array.h>

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "types/render_kernel.h"

namespace towline::csv {

// Which values of one column go in quotes, and how.
class Quoting {
 public:
  // A `quote` of '\0' means that there are no quotes. `escape` stands before a quote, and before itself.
  Quoting(char delimiter, char quote, char escape) : delimiter_(delimiter), quote_(quote), escape_(escape) {}

  char delimiter() const { return delimiter_; }
  char quote() const { return quote_; }
  char escape() const { return escape_; }

  // Besides the values that hold one of those characters or a line break, these need quotes too.
  void ReserveWord(std::string_view word);
  void ReservePrefix(std::string_view prefix);

  void ReserveAll() { all_reserved_ = true; }
  bool all_reserved() const { return all_reserved_; }

  // The first one or two bytes of each reserved value that is not empty.
  const std::vector<std::string>& reserved_starts() const { return reserved_starts_; }

  // Never false for a reserved value, and seldom true for another.
  bool MayBeReserved(std::string_view value) const {
    return value.empty() || (rules_by_first_[static_cast<uint8_t>(value.front())] &
                             rules_by_last_[static_cast<uint8_t>(value.back())]) != 0;
  }
  bool IsReserved(std::string_view value) const;

 private:
  char delimiter_;
  char quote_;
  char escape_;
  bool all_reserved_ = false;
  std::vector<std::string> words_;
  std::vector<std::string> prefixes_;
  std::vector<std::string> reserved_starts_;

  // A bit for each word or prefix that a value with this first, or last, byte could match.
  std::array<uint8_t, 256> rules_by_first_{};
  std::array<uint8_t, 256> rules_by_last_{};
};

// A cell takes at most twice its value's bytes, and two more. Returns the row of a value that needs quotes where there
// are none, else -1.
int64_t WriteTextCells(const arrow::ArrayData& text, const render::Cells& cells, const Quoting& quoting);

// Copies lines one after another. It may read this much past a line, and spoil as much past the end.
inline constexpr size_t kJoinOverrunBytes = 320;
void JoinLines(std::span<char* const> starts, std::span<char* const> ends, char* out);

}  // namespace towline::csv
