#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "core/status.h"

namespace towline::postgres {

// Gives a field of an error by its PG_DIAG_ code. Empty where it is missing.
using ErrorFields = std::function<std::string_view(char code)>;

// The server's complaint on one line, with the column and the remedy where they are known, classified by SQLSTATE.
Status ServerError(const ErrorFields& field);

// The same for the body of an ErrorResponse message.
Status ServerError(std::string_view body);

// A message of libpq's or the server's, which may have many lines, on one.
std::string OneLine(std::string_view text);

}  // namespace towline::postgres
