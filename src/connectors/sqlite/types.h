// SQLite's declared types are free text, of which only the affinity binds. These are the ones that people agree on.
#pragma once

#include <string>
#include <string_view>

#include "types/canonical.h"

namespace towline::sqlite {

// What SQLite converts a value to when it stores it.
enum class Affinity { kInteger, kText, kNone, kReal, kNumeric };
Affinity AffinityOf(std::string_view declared);

// Null where the declaration does not say.
Type TypeOfDeclared(std::string_view declared);

// A declaration that TypeOfDeclared reads back, and whose affinity changes no value.
std::string DeclarationOf(const arrow::DataType& type);

}  // namespace towline::sqlite
