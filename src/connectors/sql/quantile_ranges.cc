#include <fmt/ranges.h>

#include "connectors/sql/key_ranges.h"

namespace towline::sql {
namespace {

// A place in the order of (key, tie breaker), in which NULL keys come last.
struct Cut {
  std::optional<std::string> value;  // A literal; unset for NULL.
  std::optional<std::string> tie;    // Unset: before all rows with this value.

  bool operator==(const Cut&) const = default;
};

Result<std::vector<Cut>> FindCuts(Relation& relation, const std::string& key, const Sampled& sample, int count) {
  const std::string tie = relation.tie_breaker();
  // The server sorts, so the order is that of its own comparisons, collation included.
  const std::string ranked = fmt::format(
      "SELECT k, t, row_number() OVER (ORDER BY k NULLS LAST, t) - 1 AS n, "
      "rank() OVER (ORDER BY k NULLS LAST) - 1 AS n_first, count(*) OVER () AS total "
      "FROM (SELECT {} AS k, {} AS t{}) AS sampled",
      key, tie.empty() ? "0" : tie, sample.from_where);
  ARROW_ASSIGN_OR_RAISE(
      const auto rows,
      relation.Query(fmt::format("SELECT CASE WHEN {} THEN NULL ELSE {} END, {}, n, n_first, total FROM ({}) AS ranked "
                                 "WHERE n > 0 AND n * {} / total > (n - 1) * {} / total ORDER BY n",
                                 IsNull("k"), relation.LiteralOf("k"), relation.LiteralOf("t"), ranked, count, count)));

  std::vector<Cut> cuts;
  for (const TextRow& row : rows) {
    const int64_t position = std::stoll(*row[2]);
    const int64_t first_with_value = std::stoll(*row[3]);
    // A plain bound is simpler, and good enough where it moves the cut by under 1% of a split.
    const bool plain = tie.empty() || (position - first_with_value) * 100 * count < std::stoll(*row[4]);
    if (plain && first_with_value == 0) continue;
    Cut cut{row[0], plain ? std::nullopt : row[1]};
    if (cuts.empty() || cuts.back() != cut) cuts.push_back(std::move(cut));
  }
  return cuts;
}

// The rows from the cut on, leaving out NULL keys unless the cut is among them.
std::string From(const Cut& cut, const std::string& key, const std::string& tie) {
  if (!cut.value) return cut.tie ? fmt::format("{} AND {} >= {}", IsNull(key), tie, *cut.tie) : IsNull(key);
  if (!cut.tie) return fmt::format("{} >= {}", key, *cut.value);
  return fmt::format("{0} >= {1} AND ({0} > {1} OR {2} >= {3})", key, *cut.value, tie, *cut.tie);
}

std::string Before(const Cut& cut, const std::string& key, const std::string& tie) {
  if (!cut.value) {
    return cut.tie ? fmt::format("(NOT ({}) OR {} < {})", IsNull(key), tie, *cut.tie)
                   : fmt::format("NOT ({})", IsNull(key));
  }
  if (!cut.tie) return fmt::format("{} < {}", key, *cut.value);
  return fmt::format("{0} <= {1} AND ({0} < {1} OR {2} < {3})", key, *cut.value, tie, *cut.tie);
}

std::string Label(const Cut& cut) {
  const std::string value = cut.value.value_or("NULL");
  return cut.tie ? fmt::format("{} (row {})", value, *cut.tie) : value;
}

Range Between(const Cut* low, const Cut* high, const std::string& key, const std::string& tie) {
  const bool holds_nulls = high == nullptr || (!high->value && high->tie);
  std::vector<std::string> terms;
  if (low != nullptr) {
    const std::string from = From(*low, key, tie);
    terms.push_back(low->value && holds_nulls ? fmt::format("({} OR {})", from, IsNull(key)) : from);
  }
  if (high != nullptr) terms.push_back(Before(*high, key, tie));
  if (terms.empty()) return {.label = "all rows"};
  return {fmt::format("({})", fmt::join(terms, " AND ")),
          fmt::format("{}{}{}{}", low != nullptr ? Label(*low) + " <= " : "", key,
                      high != nullptr ? " < " + Label(*high) : "", high == nullptr && low->value ? ", or NULL" : "")};
}

}  // namespace

Result<std::vector<Range>> QuantileRanges(Relation& relation, const std::string& key, const Sampled& sample,
                                          int count) {
  ARROW_ASSIGN_OR_RAISE(const std::vector<Cut> cuts, FindCuts(relation, key, sample, count));
  const std::string tie = relation.tie_breaker();
  std::vector<Range> ranges;
  for (size_t i = 0; i <= cuts.size(); ++i) {
    ranges.push_back(Between(i > 0 ? &cuts[i - 1] : nullptr, i < cuts.size() ? &cuts[i] : nullptr, key, tie));
  }
  return ranges;
}

}  // namespace towline::sql
