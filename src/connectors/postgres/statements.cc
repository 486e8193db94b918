#include "connectors/postgres/statements.h"

#include <arrow/util/string.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <optional>

namespace towline::postgres {
namespace {

bool IsWordByte(unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c >= 0x80; }

size_t WordSize(std::string_view text) { return std::ranges::find_if_not(text, IsWordByte) - text.begin(); }

size_t Through(std::string_view text, std::string_view end, size_t from) {
  const size_t at = text.find(end, from);
  return at == std::string_view::npos ? text.size() : at + end.size();
}

size_t CommentSize(std::string_view text) {
  size_t size = 2;
  for (int depth = 1; depth > 0 && size < text.size();) {
    const int step = static_cast<int>(text.substr(size, 2) == "/*") - static_cast<int>(text.substr(size, 2) == "*/");
    depth += step;
    size += step != 0 ? 2 : 1;
  }
  return size;
}

size_t EscapeStringSize(std::string_view text) {
  size_t size = 2;
  while (size < text.size() && (text[size] != '\'' || text.substr(size, 2) == "''")) {
    size += text[size] == '\\' || text[size] == '\'' ? 2 : 1;
  }
  return std::min(size + 1, text.size());
}

// Of the quoted text, comment, word, @NAME, $N or single character at the front.
size_t TokenSize(std::string_view text) {
  if (text.starts_with("--")) return Through(text, "\n", 2);
  if (text.starts_with("/*")) return CommentSize(text);
  if (text.starts_with("E'") || text.starts_with("e'")) return EscapeStringSize(text);
  if (text[0] == '\'' || text[0] == '"') return Through(text, text.substr(0, 1), 1);
  if (text.starts_with("@@")) return 2;
  if (IsWordByte(text[0])) {
    return std::ranges::find_if_not(text, [](char c) { return IsWordByte(c) || c == '$'; }) - text.begin();
  }
  if (text[0] != '$' && text[0] != '@') return 1;
  const size_t size = 1 + WordSize(text.substr(1));
  const bool dollar_quote =
      text[0] == '$' && text.substr(size).starts_with('$') && std::isdigit(static_cast<unsigned char>(text[1])) == 0;
  return dollar_quote ? Through(text, text.substr(0, size + 1), size + 1) : size;
}

Result<std::optional<size_t>> ParameterOf(std::string_view token, const std::vector<SqlParameter>& parameters) {
  const std::string_view name = token.substr(1);
  if (size_t number = 0; token[0] == '$' && std::from_chars(name.begin(), name.end(), number).ec == std::errc()) {
    if (number < 1 || number > parameters.size()) return Failure("parameter {} is given no value", token);
    return number - 1;
  }
  for (size_t i = 0; token[0] == '@' && !name.empty() && i < parameters.size(); ++i) {
    if (arrow::internal::AsciiEqualsCaseInsensitive(parameters[i].name, name)) return i;
  }
  return std::nullopt;
}

}  // namespace

Result<std::vector<BoundStatement>> CutStatements(std::string_view script,
                                                  const std::vector<SqlParameter>& parameters) {
  std::vector<BoundStatement> statements(1);
  for (int depth = 0; !script.empty();) {
    const std::string_view token = script.substr(0, TokenSize(script));
    script.remove_prefix(token.size());
    depth += static_cast<int>(token == "(") - static_cast<int>(token == ")");
    ARROW_ASSIGN_OR_RAISE(const std::optional<size_t> parameter, ParameterOf(token, parameters));
    BoundStatement& statement = statements.back();
    if (parameter) {
      // A number for each use, since the server may infer another type for each.
      statement.parameters.push_back(*parameter);
      statement.text += fmt::format(" ${}", statement.parameters.size());
    } else if (token == ";" && depth == 0) {
      statements.emplace_back();
    } else {
      statement.text += token;
    }
  }
  return statements;
}

}  // namespace towline::postgres
