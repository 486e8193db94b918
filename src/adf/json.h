// Data Factory's JSON, read as leniently as Data Factory reads it.
#pragma once

#include <chrono>
#include <initializer_list>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

#include "core/status.h"

namespace towline::adf {

// Ordered, because the order of a row's columns and of an object's text matters.
using Json = nlohmann::ordered_json;

// Takes comments and trailing commas too.
Result<Json> ParseJson(std::string_view text);

// In UTF-8 or UTF-16. Errors name the file.
Result<Json> ReadJsonFile(const std::string& path);

// Unlike dump(), it does not throw at text that is not UTF-8.
std::string JsonText(const Json& value, int indent = -1);

// Names, types and enumerations all ignore case.
bool SameName(std::string_view a, std::string_view b);
std::string LowerName(std::string_view name);

std::string_view Trimmed(std::string_view text);

// The member of that name: the exact one, else one that differs in case. A null value where `object` has none, or is no
// object, so calls chain.
const Json& Member(const Json& object, std::string_view name);
const Json& Member(const Json& object, std::initializer_list<std::string_view> path);

// For where a null member differs from none.
const Json* FindMember(const Json& object, std::string_view name);
Json* FindMember(Json& object, std::string_view name);

void EraseMember(Json& object, std::string_view name);

// Of evaluated settings. Each takes the value spelled as a string too, and gives `absent` for null and for "".
Result<bool> AsBool(const Json& value, bool absent);
Result<int64_t> AsInteger(const Json& value, int64_t absent);
Result<std::chrono::milliseconds> AsTimespan(const Json& value, std::chrono::milliseconds absent);

// As interpolation writes it. Null is empty, and the booleans are True and False.
std::string AsText(const Json& value);

}  // namespace towline::adf
