#include "formats/xml/tokens.h"

#include <utility>

namespace towline::xml {

std::string_view Token::name() const {
  const std::string_view rest = text.substr(kind == Kind::kEnd ? 2 : 1);
  return rest.substr(0, rest.find_first_of(" \t\r\n/>"));
}

bool Token::HasAttributes() const {
  std::string_view rest = text.substr(1 + name().size());
  while (rest.contains('=')) {
    rest.remove_prefix(rest.find_first_not_of(kSpaces));
    const std::string_view attribute = rest.substr(0, rest.find_first_of(" \t\r\n="));
    if ((!DeclaresNamespace(attribute) && !attribute.starts_with("xsi:")) || !TakeQuoted(rest)) return true;
  }
  return false;
}

std::optional<Token> FirstToken(std::string_view text) {
  using Kind = Token::Kind;
  const auto through = [&](Kind kind, size_t from, std::string_view end) -> std::optional<Token> {
    const size_t at = text.find(end, from);
    if (at == std::string_view::npos) return std::nullopt;
    return Token{kind, text.substr(0, at + end.size())};
  };
  if (text.empty()) return std::nullopt;
  if (text[0] != '<') return Token{Kind::kText, text.substr(0, text.find('<'))};
  if (text.starts_with("<?")) return through(Kind::kRemark, 2, "?>");
  const bool declaration = text.starts_with("<!");
  if (declaration && text.starts_with("<!--")) return through(Kind::kRemark, 4, "-->");
  if (declaration && text.starts_with("<![")) return through(Kind::kText, 3, "]]>");
  for (size_t at = 1; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '"' || c == '\'') {
      at = text.find(c, at + 1);
      if (at == std::string_view::npos) break;
    } else if (c == '>' || (c == '[' && declaration)) {
      const Kind kind = declaration           ? Kind::kDeclaration
                        : text[1] == '/'      ? Kind::kEnd
                        : text[at - 1] == '/' ? Kind::kEmpty
                                              : Kind::kStart;
      return Token{kind, text.substr(0, at + 1)};
    }
  }
  return std::nullopt;
}

std::optional<std::string_view> TakeQuoted(std::string_view& text) {
  const size_t open = text.find_first_of("\"'");
  const size_t close = open == std::string_view::npos ? open : text.find(text[open], open + 1);
  if (close == std::string_view::npos) return std::nullopt;
  return std::exchange(text, text.substr(close + 1)).substr(open + 1, close - open - 1);
}

}  // namespace towline::xml
