// The declared types of parameters and variables.
#pragma once

#include <string_view>

#include "adf/json.h"

namespace towline::adf {

// `value` as the type that `declaration` names. Text is parsed, since a command line has nothing else. Null stays null.
// The error does not quote the value, which may be a secret.
Result<Json> AsDeclared(const Json& value, const Json& declaration);

bool IsSecure(const Json& declaration);

// Every declared parameter: as given, else its default, else null.
Result<Json> BindParameters(const Json& declarations, const Json& given);

// A variable's default, else the empty value of its type.
Result<Json> InitialValue(const Json& declaration);

// Data Factory does not convert what an expression gives to a variable.
Status CheckAssignable(const Json& value, const Json& declaration);

}  // namespace towline::adf
