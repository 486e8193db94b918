#include "connectors/sql/text.h"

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
  return "(" + std::string(sql) + (sql.contains("--") ? "\n)" : ")");
}

std::string WhereClause(const std::vector<std::string>& conditions) {
  std::string clause;
  for (const std::string& condition : conditions) {
    if (!condition.empty()) clause += (clause.empty() ? " WHERE " : " AND ") + condition;
  }
  return clause;
}

}  // namespace towline::sql
