#include "adf/json.h"

#include <simdutf.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <optional>
#include <sstream>
#include <utility>

namespace towline::adf {
namespace {

// Copying, printing and evaluating all recurse.
constexpr int kMaxDepth = 200;

char Lower(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c + ('a' - 'A')) : c; }

// Blanks comments and trailing commas, so that an error's line and column stay true.
Result<std::string> Strict(std::string_view lenient) {
  std::string text(lenient);
  size_t comma = std::string::npos;
  int depth = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == ' ' || c == '\n' || c == '\r' || c == '\t') continue;
    if (c == '/' && (text[i + 1] == '/' || text[i + 1] == '*')) {
      const bool block = text[i + 1] == '*';
      const size_t close = text.find(block ? "*/" : "\n", i + 2);
      if (block && close == std::string::npos) return BadData("not JSON: a comment is not closed");
      for (const size_t end = block ? close + 2 : std::min(close, text.size()); i < end; ++i) {
        if (text[i] != '\n') text[i] = ' ';
      }
      --i;
      continue;
    }
    if (c == '"') {
      for (++i; i < text.size() && text[i] != '"';) i += text[i] == '\\' ? 2 : 1;
    } else if (c == '[' || c == '{') {
      if (++depth > kMaxDepth) return BadData("JSON is nested more than {} deep", kMaxDepth);
    } else if (c == ']' || c == '}') {
      --depth;
      if (comma != std::string::npos) text[comma] = ' ';
    }
    comma = c == ',' ? i : std::string::npos;
  }
  return text;
}

Result<std::string> AsUtf8(std::string bytes) {
  if (bytes.size() < 2) return bytes;
  const bool little = bytes.starts_with("\xFF\xFE") || bytes[1] == '\0';
  if (!little && !bytes.starts_with("\xFE\xFF") && bytes[0] != '\0') return bytes;
  std::u16string units(bytes.size() / 2, u'\0');
  std::copy_n(bytes.data(), units.size() * 2, reinterpret_cast<char*>(units.data()));
  std::string text(units.size() * 3, '\0');
  text.resize(little ? simdutf::convert_utf16le_to_utf8(units.data(), units.size(), text.data())
                     : simdutf::convert_utf16be_to_utf8(units.data(), units.size(), text.data()));
  if (text.empty()) return BadData("not JSON: neither UTF-8 nor UTF-16");
  return text;
}

bool IsAbsent(const Json& value) {
  return value.is_null() || (value.is_string() && value.get_ref<const std::string&>().empty());
}

// Takes digits from the front of `text`, few enough that no sum of them overflows.
std::optional<int64_t> TakeNumber(std::string_view& text) {
  uint32_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc()) return std::nullopt;
  text.remove_prefix(end - text.data());
  return number;
}

bool Take(std::string_view& text, char c) {
  if (!text.starts_with(c)) return false;
  text.remove_prefix(1);
  return true;
}

std::optional<int64_t> TimespanMilliseconds(std::string_view text) {
  const bool negative = Take(text, '-');
  int64_t days = 0;
  std::optional<int64_t> hours = TakeNumber(text);
  if (hours && Take(text, '.')) days = *std::exchange(hours, TakeNumber(text));
  if (!hours || !Take(text, ':')) return std::nullopt;
  const std::optional<int64_t> minutes = TakeNumber(text);
  const std::optional<int64_t> seconds = Take(text, ':') ? TakeNumber(text) : 0;
  if (!minutes || !seconds) return std::nullopt;
  int64_t total = (((days * 24 + *hours) * 60 + *minutes) * 60 + *seconds) * 1000;
  if (Take(text, '.')) {
    for (int64_t weight = 100; !text.empty() && text[0] >= '0' && text[0] <= '9'; weight /= 10) {
      total += (text[0] - '0') * weight;
      text.remove_prefix(1);
    }
  }
  if (!text.empty()) return std::nullopt;
  return negative ? -total : total;
}

// As .NET prints a double: the shortest digits that read back, and an exponent outside 1E-04 to 1E+15.
std::string FloatText(double number) {
  const double size = std::abs(number);
  const bool plain = size == 0 || (size >= 1e-4 && size < 1e15);
  std::array<char, 32> digits{};
  char* end = std::to_chars(digits.data(), digits.data() + digits.size(), number,
                            plain ? std::chars_format::fixed : std::chars_format::scientific)
                  .ptr;
  std::replace(digits.data(), end, 'e', 'E');
  return {digits.data(), end};
}

}  // namespace

Result<Json> ParseJson(std::string_view text) {
  ARROW_ASSIGN_OR_RAISE(const std::string strict, Strict(text));
  try {
    return Json::parse(strict);
  } catch (const Json::exception& error) {
    // The library quotes the text that it last read, which may be a secret.
    std::string_view message = error.what();
    message = message.substr(0, std::min(message.find("; last read"), message.find(" parsing '")));
    return BadData("not JSON: {}", message.substr(message.find("] ") + 2));
  }
}

Result<Json> ReadJsonFile(const std::string& path) {
  std::error_code unknown;
  if (std::filesystem::is_directory(path, unknown)) return BadUsage("{} is a folder; name a JSON file", path);
  const std::ifstream file(path, std::ios::binary);
  if (!file) return SystemError("read", path);
  std::ostringstream bytes;
  bytes << file.rdbuf();
  ARROW_ASSIGN_OR_RAISE(const std::string text, At(path, AsUtf8(std::move(bytes).str())));
  return At(path, ParseJson(text));
}

bool SameName(std::string_view a, std::string_view b) { return std::ranges::equal(a, b, {}, Lower, Lower); }

std::string LowerName(std::string_view name) {
  std::string lower(name);
  std::ranges::transform(lower, lower.begin(), Lower);
  return lower;
}

const Json* FindMember(const Json& object, std::string_view name) {
  if (!object.is_object()) return nullptr;
  const Json* similar = nullptr;
  for (const auto& [key, value] : object.get_ref<const Json::object_t&>()) {
    if (key == name) return &value;
    if (similar == nullptr && SameName(key, name)) similar = &value;
  }
  return similar;
}

Json* FindMember(Json& object, std::string_view name) {
  return const_cast<Json*>(FindMember(std::as_const(object), name));
}

void EraseMember(Json& object, std::string_view name) {
  const Json* member = FindMember(object, name);
  if (member == nullptr) return;
  auto position = object.begin();
  while (&*position != member) ++position;
  object.erase(position);
}

const Json& Member(const Json& object, std::string_view name) {
  static const Json kNull;
  const Json* member = FindMember(object, name);
  return member != nullptr ? *member : kNull;
}

const Json& Member(const Json& object, std::initializer_list<std::string_view> path) {
  const Json* value = &object;
  for (const std::string_view name : path) value = &Member(*value, name);
  return *value;
}

Result<bool> AsBool(const Json& value, bool absent) {
  if (IsAbsent(value)) return absent;
  const std::string text = AsText(value);
  if (SameName(text, "true")) return true;
  if (SameName(text, "false")) return false;
  return BadUsage("{} is neither true nor false", Excerpt(text));
}

Result<int64_t> AsInteger(const Json& value, int64_t absent) {
  if (IsAbsent(value)) return absent;
  const std::string text = AsText(value);
  std::string_view digits = Trimmed(text);
  if (!digits.starts_with("+-")) Take(digits, '+');
  int64_t number = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), number);
  if (error != std::errc() || end != digits.data() + digits.size()) {
    return BadUsage("{} is not a whole number of 64 bits", Excerpt(text));
  }
  return number;
}

Result<std::chrono::milliseconds> AsTimespan(const Json& value, std::chrono::milliseconds absent) {
  if (IsAbsent(value)) return absent;
  const std::string text = AsText(value);
  const std::optional<int64_t> milliseconds = TimespanMilliseconds(Trimmed(text));
  if (!milliseconds) return BadUsage("{} is not a span of time; write d.hh:mm:ss or hh:mm:ss", Excerpt(text));
  return std::chrono::milliseconds(*milliseconds);
}

std::string AsText(const Json& value) {
  if (value.is_string()) return value.get<std::string>();
  if (value.is_null()) return {};
  if (value.is_boolean()) return value.get<bool>() ? "True" : "False";
  if (value.is_number_float()) return FloatText(value.get<double>());
  return JsonText(value);
}

std::string JsonText(const Json& value, int indent) {
  return value.dump(indent, ' ', false, Json::error_handler_t::replace);
}

std::string_view Trimmed(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
  return text.substr(0, text.find_last_not_of(kSpace) + 1);
}

}  // namespace towline::adf
