#include "stores/http/text.h"

#include <curl/curl.h>

#include <array>
#include <cctype>
#include <charconv>
#include <ctime>

#include "types/parse_time.h"

namespace towline::http {

std::string Escape(std::string_view text, std::string_view keep) {
  constexpr std::string_view kDigits = "0123456789ABCDEF";
  std::string escaped;
  escaped.reserve(text.size());
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    if ((byte < 0x80 && std::isalnum(byte) != 0) || std::string_view("-._~").contains(c) || keep.contains(c)) {
      escaped += c;
    } else {
      escaped += {'%', kDigits[byte >> 4U], kDigits[byte & 15U]};
    }
  }
  return escaped;
}

std::string Unescape(std::string_view text, char mark) {
  std::string plain;
  plain.reserve(text.size());
  for (size_t i = 0; i < text.size(); ++i) {
    auto byte = static_cast<unsigned char>(text[i]);
    if (text[i] == mark && i + 2 < text.size()) {
      const std::string_view digits = text.substr(i + 1, 2);
      unsigned char value = 0;
      if (std::from_chars(digits.begin(), digits.end(), value, 16).ptr == digits.end()) {
        byte = value;
        i += 2;
      }
    }
    plain += static_cast<char>(byte);
  }
  return plain;
}

std::optional<int64_t> ParseInteger(std::string_view text) {
  int64_t value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  return error == std::errc() && end == text.end() ? std::optional(value) : std::nullopt;
}

std::optional<int64_t> ParseIsoTime(std::string_view text) {
  Moment moment;
  if (!ScanMoment(text, "", moment) || !moment.has_zone) return std::nullopt;
  return moment.Ticks<kNanosPerSecond>();
}

std::optional<int64_t> ParseHttpTime(std::string_view text) {
  const time_t seconds = curl_getdate(std::string(text).c_str(), nullptr);
  int64_t ns = 0;
  if (seconds == -1 || __builtin_mul_overflow(seconds, kNanosPerSecond, &ns)) return std::nullopt;
  return ns;
}

std::string UtcText(int64_t seconds, const char* format) {
  const time_t time = seconds;
  std::tm parts{};
  gmtime_r(&time, &parts);
  std::array<char, 64> text{};
  return {text.data(), std::strftime(text.data(), text.size(), format, &parts)};
}

}  // namespace towline::http
