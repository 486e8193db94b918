#include "formats/json/marks.h"

#include <hwy/highway.h>

#include <bit>
#include <utility>

namespace towline::json {

Marks MarkScanner::Step(std::string_view text) {
  // The vectors that every processor has are fast enough to keep many parsers busy.
  namespace hn = hwy::HWY_NAMESPACE;
  const hn::CappedTag<uint8_t, 16> tag;
  Marks marks;
  uint64_t quotes = 0;
  uint64_t backslashes = 0;
  for (size_t at = 0; at < kStepBytes; at += hn::Lanes(tag)) {
    const auto bytes = hn::LoadU(tag, reinterpret_cast<const uint8_t*>(&text[0]) + at);
    const auto bits = [&](auto vector, uint8_t c) {
      return hn::BitsFromMask(tag, hn::Eq(vector, hn::Set(tag, c))) << at;
    };
    const auto curly = hn::Or(bytes, hn::Set(tag, '{' - '['));
    marks.brackets |= bits(curly, '{') | bits(curly, '}');
    marks.commas |= bits(bytes, ',');
    marks.line_ends |= bits(bytes, '\n');
    quotes |= bits(bytes, '"');
    backslashes |= bits(bytes, '\\');
  }

  const size_t last = text.size() - 1;
  const uint64_t present = ~uint64_t{0} >> (kStepBytes - 1 - last);
  uint64_t escaped = std::exchange(escaped_, 0);
  for (uint64_t rest = backslashes & present & ~escaped; rest != 0;) {
    const uint64_t backslash = rest & -rest;
    escaped |= backslash << 1;
    escaped_ = backslash >> last;
    rest &= ~(backslash | backslash << 1);
  }
  uint64_t inside = quotes & ~escaped;
  for (size_t shift = 1; shift < kStepBytes; shift *= 2) inside ^= inside << shift;
  inside ^= in_string_;
  in_string_ = -(inside >> last & 1);
  return {marks.brackets & present & ~inside, marks.commas & present & ~inside, marks.line_ends & present};
}

}  // namespace towline::json
