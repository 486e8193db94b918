// Putting names and values into standard SQL.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace towline::sql {

std::string QuoteName(std::string_view name);

// "a", "b", "c"
std::string QuoteNames(const std::vector<std::string>& names);

// For a database in which a backslash is an ordinary character.
std::string QuoteText(std::string_view text);

// The user's own SQL in brackets, safe from a closing "-- comment" and without a closing semicolon.
std::string Enclose(std::string_view sql);

// " WHERE a AND b" of the conditions that are not empty, which are already enclosed. Empty if there are none.
std::string WhereClause(const std::vector<std::string>& conditions);

}  // namespace towline::sql
