#include "connectors/sql/placeholder.h"

#include "connectors/sql/text.h"

namespace towline::sql {

std::string QueryWith(const SourceSpec& spec, const std::string& condition) {
  if (!HasPlaceholder(spec)) return Enclose(spec.query);
  const std::string& placeholder = spec.split.placeholder;
  const std::string filled = condition.empty() ? "(1 = 1)" : condition;
  std::string query = spec.query;
  for (size_t at = query.find(placeholder); at != std::string::npos; at = query.find(placeholder, at + filled.size())) {
    query.replace(at, placeholder.size(), filled);
  }
  return Enclose(query);
}

}  // namespace towline::sql
