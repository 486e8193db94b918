// Figures as people read them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace towline::cli {

std::string Grouped(int64_t number);                         // 1,234,567
std::string Counted(int64_t number, std::string_view noun);  // 1 file, 2 files
std::string Short(double number);                            // 1.2M
std::string Bytes(int64_t bytes);                            // 1.2 MB
std::string Duration(double seconds);                        // 0.25 s, 3m 05s, 2h 10m

// `width` cells, filled by `share` (0 to 1).
std::string Bar(double share, int width);

// Names and messages come from users' data, which must not be able to steer a terminal.
std::string Printable(std::string_view text);

}  // namespace towline::cli
