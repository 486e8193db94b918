// The spellings that HTTP services use in URLs, headers and listings.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace towline::http {

// Every byte but letters, digits, "-._~" and those in `keep` becomes %XX.
std::string Escape(std::string_view text, std::string_view keep = "");

// A `mark` without two hexadecimal digits after it stays as it is, and so does '+'.
std::string Unescape(std::string_view text, char mark = '%');

// Each takes the whole of its text. Times are nanoseconds since 1970.
std::optional<int64_t> ParseInteger(std::string_view text);
std::optional<int64_t> ParseIsoTime(std::string_view text);   // 2024-01-31T12:00:00.000Z
std::optional<int64_t> ParseHttpTime(std::string_view text);  // Wed, 31 Jan 2024 12:00:00 GMT

// `format` is as for strftime.
std::string UtcText(int64_t seconds, const char* format);

}  // namespace towline::http
