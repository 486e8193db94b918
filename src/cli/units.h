// Figures as people read and type them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "core/status.h"

namespace towline::cli {

std::string Grouped(int64_t number);                         // 1,234,567
std::string Counted(int64_t number, std::string_view noun);  // 1 file, 2 files
std::string Short(double number);                            // 1.2M
std::string Bytes(int64_t bytes);                            // 1.2 MB
std::string Duration(double seconds);                        // 0.25 s, 3m 05s, 2h 10m

// These fail with kUsage.
Result<int64_t> ParseBytes(std::string_view text);   // 500, 1.5GB, 64MiB
Result<int64_t> ParseTimeNs(std::string_view text);  // ISO 8601, in UTC unless it has an offset

// `width` cells, filled by `share` (0 to 1).
std::string Bar(double share, int width);

// Names and messages come from users' data, which must not be able to steer a terminal.
std::string Printable(std::string_view text);

}  // namespace towline::cli
