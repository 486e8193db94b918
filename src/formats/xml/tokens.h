// Tells where XML's tags are, so that a document can be cut without being held whole. pugixml parses what is cut out.
#pragma once

#include <optional>
#include <string_view>

namespace towline::xml {

inline constexpr std::string_view kSpaces = " \t\r\n";

struct Token {
  enum class Kind {
    kText,  // Or CDATA.
    kStart,
    kEnd,
    kEmpty,        // <a/>
    kRemark,       // A comment or a processing instruction.
    kDeclaration,  // <!ENTITY ...>, or <!DOCTYPE up to its > or [.
  };

  Kind kind;
  std::string_view text;

  std::string_view name() const;

  // Other than those that declare a namespace or a schema.
  bool HasAttributes() const;
};

// The token that `text` starts with, unless more text is needed to see its end.
std::optional<Token> FirstToken(std::string_view text);

inline bool IsBlank(std::string_view text) { return text.find_first_not_of(kSpaces) == std::string_view::npos; }
inline std::string_view LocalName(std::string_view name) { return name.substr(name.find(':') + 1); }
inline bool DeclaresNamespace(std::string_view attribute) {
  return attribute == "xmlns" || attribute.starts_with("xmlns:");
}

// Takes what is between the next pair of quotes of either kind.
std::optional<std::string_view> TakeQuoted(std::string_view& text);

}  // namespace towline::xml
