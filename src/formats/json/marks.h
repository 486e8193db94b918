// Finds how JSON nests without parsing it, so that it can be cut for workers to parse.
#pragma once

#include <cstdint>
#include <string_view>

namespace towline::json {

// A bit for each byte of a step. Only line ends are marked inside strings, where they are errors.
struct Marks {
  uint64_t brackets = 0;
  uint64_t commas = 0;
  uint64_t line_ends = 0;
};

inline bool Opens(char bracket) { return bracket == '{' || bracket == '['; }
inline bool IsSpace(char c) { return c == ' ' || c == '\n' || c == '\r' || c == '\t'; }

// Starts outside a string.
class MarkScanner {
 public:
  static constexpr size_t kStepBytes = 64;

  // Takes the next 1 to kStepBytes bytes. That many must be readable.
  Marks Step(std::string_view text);

 private:
  uint64_t in_string_ = 0;  // All bits or none.
  uint64_t escaped_ = 0;    // 1 where the next byte is.
};

}  // namespace towline::json
