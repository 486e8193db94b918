#include "formats/xml/entities.h"

#include <simdutf.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "formats/xml/tokens.h"

namespace towline::xml {
namespace {

// After "&#".
bool AppendNumberedCharacter(std::string_view digits, std::string& out) {
  const bool hexadecimal = digits.starts_with('x');
  uint32_t code = 0;
  const auto [end, error] =
      std::from_chars(digits.begin() + (hexadecimal ? 1 : 0), digits.end(), code, hexadecimal ? 16 : 10);
  return error == std::errc() && end == digits.end() && AppendCharacter(code, out);
}

}  // namespace

bool AppendCharacter(char32_t code, std::string& out) {
  std::array<char, 4> bytes{};
  const size_t size = simdutf::convert_utf32_to_utf8(&code, 1, bytes.data());
  out.append(bytes.data(), size);
  return size > 0;
}

Status Entities::Declare(std::string_view declaration) {
  std::string_view rest = declaration.substr(std::string_view("<!ENTITY").size());
  const auto skip_spaces = [&] { rest.remove_prefix(std::min(rest.size(), rest.find_first_not_of(kSpaces))); };
  skip_spaces();
  const std::string_view name = rest.substr(0, rest.find_first_of(kSpaces));
  rest.remove_prefix(name.size());
  skip_spaces();
  std::optional<std::string> value;
  if (rest.starts_with('"') || rest.starts_with('\'')) {
    const std::string_view text = TakeQuoted(rest).value_or("");
    if (!simdutf::validate_utf8(text.begin(), text.size()))
      return BadData("the text is not valid UTF-8; give the file's --encoding");
    ARROW_RETURN_NOT_OK(Replace(text, value.emplace(), nullptr, 0));
  }
  declared_.emplace(name, std::move(value));
  return Status::OK();
}

// Without a budget only characters are replaced, as they are in a declaration.
Status Entities::Replace(std::string_view text, std::string& out, int64_t* budget, int depth) const {
  constexpr std::array<std::string_view, 5> kNames = {"lt", "gt", "amp", "quot", "apos"};
  constexpr std::string_view kMeanings = "<>&\"'";
  constexpr int kMostNesting = 32;
  for (size_t start = 0; (start = text.find('&')) != std::string_view::npos;) {
    out += text.substr(0, start);
    const size_t end = text.find_first_of("; \t\n&", start + 1);
    if (end == std::string_view::npos || text[end] != ';') {
      return BadData("this is not valid XML: the & in {} should be &amp;", Excerpt(text.substr(start)));
    }
    const std::string_view reference = text.substr(start, end + 1 - start);
    const std::string_view name = reference.substr(1, reference.size() - 2);
    text.remove_prefix(end + 1);
    if (name.starts_with('#')) {
      if (!AppendNumberedCharacter(name.substr(1), out)) return BadData("{} is no character", Excerpt(reference));
    } else if (budget == nullptr) {
      out += reference;
    } else if (const auto* own = std::ranges::find(kNames, name); own != kNames.end()) {
      out += kMeanings[own - kNames.begin()];
    } else if (const auto found = declared_.find(name); found == declared_.end() || !found->second) {
      return BadData("the text of the entity {} is not in the file, and is never fetched; write it out",
                     Excerpt(reference));
    } else if (found->second->contains('<')) {
      return BadData("the entity {} holds markup; write it out", Excerpt(reference));
    } else if (*budget < std::ssize(*found->second) || depth == kMostNesting) {
      return BadData("the entity {} expands too far", Excerpt(reference));
    } else {
      *budget -= std::ssize(*found->second);
      ARROW_RETURN_NOT_OK(Replace(*found->second, out, budget, depth + 1));
    }
  }
  out += text;
  return Status::OK();
}

}  // namespace towline::xml
