#include "connectors/sql/text.h"

#include <algorithm>

namespace towline::sql {
namespace {

std::string Quote(std::string_view text, char quote) {
  std::string quoted(1, quote);
  for (const char c : text) quoted.append(c == quote ? 2 : 1, c);
  return quoted + quote;
}

}  // namespace

std::string QuoteName(std::string_view name) { return Quote(name, '"'); }

std::string QuoteNames(const std::vector<std::string>& names) {
  std::string list;
  for (const std::string& name : names) list += (list.empty() ? "" : ", ") + QuoteName(name);
  return list;
}

std::string QuoteText(std::string_view text) { return Quote(text, '\''); }

std::string Enclose(std::string_view sql) {
  sql = sql.substr(0, sql.find_last_not_of("; \t\r\n") + 1);
  // The OR in "a) OR (b" must not reach past a split's own condition. A bracket in a literal only adds a spare pair.
  int depth = 0;
  int pairs = 1;
  for (const char c : sql) {
    depth += static_cast<int>(c == '(') - static_cast<int>(c == ')');
    pairs = std::max(pairs, 1 - depth);
  }
  return std::string(pairs, '(') + std::string(sql) + (sql.contains("--") ? "\n" : "") + std::string(pairs, ')');
}

std::string WhereClause(const std::vector<std::string>& conditions) {
  std::string clause;
  for (const std::string& condition : conditions) {
    if (!condition.empty()) clause += (clause.empty() ? " WHERE " : " AND ") + condition;
  }
  return clause;
}

}  // namespace towline::sql
