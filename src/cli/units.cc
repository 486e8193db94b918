#include "cli/units.h"

#include <arrow/util/string.h>
#include <arrow/util/value_parsing.h>
#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>

namespace towline::cli {
namespace {

std::string Scaled(double number, std::string_view gap) {
  constexpr std::string_view kPrefixes = "kMGTPE";
  if (number < 999.5) return fmt::format("{:.0f}{}", number, gap);
  size_t prefix = 0;
  number /= 1000;
  for (; number >= 999.5 && prefix + 1 < kPrefixes.size(); ++prefix) number /= 1000;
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

Result<int64_t> ParseBytes(std::string_view text) {
  double number = 0;
  const char* end = std::from_chars(text.begin(), text.end(), number, std::chars_format::fixed).ptr;
  std::string unit = arrow::internal::AsciiToUpper(arrow::internal::TrimString({end, text.end()}));
  if (unit.ends_with('B')) unit.pop_back();
  const bool binary = unit.size() == 2 && unit.ends_with('I');
  if (binary) unit.pop_back();
  const size_t power = unit.empty() ? 0 : std::string_view("KMGTP").find(unit) + 1;
  const double bytes = std::round(number * std::pow(binary ? 1024 : 1000, power));
  if (unit.size() <= 1 && (unit.empty() || power > 0) && bytes >= 1 && bytes < 1e18) return static_cast<int64_t>(bytes);
  return BadUsage("{} is not a size such as 5000, 100MB or 1.5GiB", Excerpt(text));
}

Result<int64_t> ParseTimeNs(std::string_view text) {
  const auto parse = [&](arrow::TimeUnit::type unit, int64_t& time) {
    return arrow::internal::ParseTimestampISO8601(text.data(), text.size(), unit, &time);
  };
  constexpr int64_t kMostMicroseconds = INT64_MAX / 1000;
  int64_t time = 0;
  // Nanoseconds reach from 1677 to 2262, and no file's time lies beyond.
  if (parse(arrow::TimeUnit::MICRO, time)) return std::clamp(time, -kMostMicroseconds, kMostMicroseconds) * 1000;
  if (parse(arrow::TimeUnit::NANO, time)) return time;
  return BadUsage("{} is not a time such as 2025-01-31 or 2025-01-31T08:00:00Z", Excerpt(text));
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
