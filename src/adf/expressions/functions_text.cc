#include <algorithm>
#include <utility>

#include "adf/expressions/functions.h"
#include "adf/expressions/unicode.h"
#include "adf/guid.h"

namespace towline::adf {
namespace {

// Nested replace() calls grow exponentially.
constexpr size_t kMaxTextBytes = 104'857'600;

Result<Json> Concat(const Arguments& arguments) {
  std::string text;
  for (size_t i = 0; i < arguments.size(); ++i) text += TextOf(arguments[i]);
  return Json(std::move(text));
}

// Applies `kFind` to both arguments with their case taken away.
template <auto kFind>
Result<Json> IgnoringCase(const Arguments& arguments) {
  ARROW_ASSIGN_OR_RAISE(const std::string_view text, arguments.String(0));
  ARROW_ASSIGN_OR_RAISE(const std::string_view sought, arguments.String(1));
  return Json(kFind(UpperCased(ToUtf16(text)), UpperCased(ToUtf16(sought))));
}

bool StartsWith(std::u16string_view text, std::u16string_view sought) { return text.starts_with(sought); }
bool EndsWith(std::u16string_view text, std::u16string_view sought) { return text.ends_with(sought); }
int64_t IndexOf(std::u16string_view text, std::u16string_view sought) {
  return static_cast<int64_t>(text.find(sought));
}

int64_t LastIndexOf(std::u16string_view text, std::u16string_view sought) {
  if (sought.empty()) return std::max<int64_t>(std::ssize(text) - 1, 0);
  return static_cast<int64_t>(text.rfind(sought));
}

template <auto kChange>
Result<Json> Changed(const Arguments& arguments) {
  ARROW_ASSIGN_OR_RAISE(const std::string_view text, arguments.String(0));
  return Json(ToUtf8(kChange(ToUtf16(text))));
}

Result<Json> Replace(const Arguments& arguments) {
  ARROW_ASSIGN_OR_RAISE(std::string_view text, arguments.String(0));
  ARROW_ASSIGN_OR_RAISE(const std::string_view old_text, arguments.String(1));
  ARROW_ASSIGN_OR_RAISE(const std::string_view new_text, arguments.String(2));
  if (old_text.empty()) return BadData("the text to replace is empty");
  std::string replaced;
  for (size_t found = 0; (found = text.find(old_text)) != std::string_view::npos;) {
    replaced.append(text.substr(0, found)).append(new_text);
    text.remove_prefix(found + old_text.size());
    if (replaced.size() > kMaxTextBytes) return BadData("the result is longer than {} bytes", kMaxTextBytes);
  }
  return Json(std::move(replaced.append(text)));
}

Result<Json> Split(const Arguments& arguments) {
  ARROW_ASSIGN_OR_RAISE(std::string_view text, arguments.String(0));
  ARROW_ASSIGN_OR_RAISE(const std::string_view delimiter, arguments.String(1));
  Json parts = Json::array();
  for (size_t found = 0; !delimiter.empty() && (found = text.find(delimiter)) != std::string_view::npos;) {
    parts.emplace_back(text.substr(0, found));
    text.remove_prefix(found + delimiter.size());
  }
  parts.emplace_back(text);
  return parts;
}

Result<Json> Substring(const Arguments& arguments) {
  ARROW_ASSIGN_OR_RAISE(const std::string_view text, arguments.String(0));
  ARROW_ASSIGN_OR_RAISE(const int64_t start, arguments.Integer(1));
  const std::u16string units = ToUtf16(text);
  const int64_t size = std::ssize(units);
  if (start < 0 || start > size) return BadData("the start, {}, is outside a text of {} characters", start, size);
  int64_t length = size - start;
  if (arguments.size() > 2) {
    ARROW_ASSIGN_OR_RAISE(length, arguments.Integer(2));
  }
  if (length < 0 || length > size - start) {
    return BadData("a text of {} characters does not hold {} from position {}", size, length, start);
  }
  return Json(ToUtf8(std::u16string_view(units).substr(start, length)));
}

Result<Json> Guid(const Arguments& arguments) {
  ARROW_ASSIGN_OR_RAISE(const std::string_view format, arguments.String(0, "D"));
  std::string guid = NewGuid();
  if (format.empty() || SameName(format, "D")) return Json(guid);
  if (SameName(format, "B")) return Json("{" + guid + "}");
  if (SameName(format, "P")) return Json("(" + guid + ")");
  std::erase(guid, '-');
  if (SameName(format, "N")) return Json(guid);
  if (!SameName(format, "X")) return BadData("the format must be N, D, B, P or X, not {}", Excerpt(format));
  std::string text = fmt::format("{{0x{},0x{},0x{},{{", guid.substr(0, 8), guid.substr(8, 4), guid.substr(12, 4));
  for (size_t i = 16; i < guid.size(); i += 2) text += (i == 16 ? "0x" : ",0x") + guid.substr(i, 2);
  return Json(text + "}}");
}

constexpr Function kFunctions[] = {
    {"concat", 1, Function::kAny, Concat},
    {"endsWith", 2, 2, IgnoringCase<EndsWith>},
    {"guid", 0, 1, Guid},
    {"indexOf", 2, 2, IgnoringCase<IndexOf>},
    {"lastIndexOf", 2, 2, IgnoringCase<LastIndexOf>},
    {"replace", 3, 3, Replace},
    {"split", 2, 2, Split},
    {"startsWith", 2, 2, IgnoringCase<StartsWith>},
    {"substring", 2, 3, Substring},
    {"toLower", 1, 1, Changed<LowerCased>},
    {"toUpper", 1, 1, Changed<UpperCased>},
    {"trim", 1, 1, Changed<WithoutOuterSpace>},
};

}  // namespace

std::span<const Function> TextFunctions() { return kFunctions; }

}  // namespace towline::adf
