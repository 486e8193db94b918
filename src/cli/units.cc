#include "cli/units.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace towline::cli {
namespace {

std::string Scaled(double number, std::string_view gap) {
  constexpr std::string_view kPrefixes = "kMGTPE";
  if (number < 999.5) return fmt::format("{:.0f}{}", number, gap);
  size_t prefix = 0;
  for (number /= 1000; number >= 999.5 && prefix + 1 < kPrefixes.size(); number /= 1000) ++prefix;
  return fmt::format("{:.{}f}{}{}", number, number < 99.95 ? 1 : 0, gap, kPrefixes[prefix]);
}

}  // namespace

std::string Grouped(int64_t number) { return fmt::format("{}", fmt::group_digits(number)); }

std::string Counted(int64_t number, std::string_view noun) {
  return fmt::format("{} {}{}", Grouped(number), noun, number == 1 ? "" : "s");
}

std::string Short(double number) { return Scaled(number, ""); }

std::string Bytes(int64_t bytes) { return Scaled(static_cast<double>(bytes), " ") + "B"; }

std::string Duration(double seconds) {
  if (seconds < 59.5) return fmt::format("{:.{}f} s", seconds, seconds < 10 ? 2 : 0);
  const int64_t whole = std::llround(seconds);
  if (whole < 3600) return fmt::format("{}m {:02}s", whole / 60, whole % 60);
  return fmt::format("{}h {:02}m", whole / 3600, whole / 60 % 60);
}

std::string Bar(double share, int width) {
  const auto filled = std::lround(std::clamp(share, 0.0, 1.0) * width);
  std::string bar;
  for (int cell = 0; cell < width; ++cell) bar += cell < filled ? "█" : "·";
  return bar;
}

std::string Printable(std::string_view text) {
  std::string printable;
  for (const char c : text) {
    const bool control = (static_cast<unsigned char>(c) < ' ' && c != '\n' && c != '\t') || c == '\x7f';
    printable += control ? fmt::format("\\x{:02x}", static_cast<int>(c)) : std::string(1, c);
  }
  return printable;
}

}  // namespace towline::cli
