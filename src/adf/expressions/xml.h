// XML in expressions. In JSON an attribute is "@name", text beside elements is "#text", and repeated elements are an
// array.
#pragma once

#include <string_view>

#include "adf/json.h"

namespace towline::adf {

bool IsXmlValue(const Json& value);

// Each gives an XML value.
Result<Json> XmlFromText(std::string_view text);
Result<Json> XmlFromJson(const Json& object);

Result<Json> XmlToJson(std::string_view text);

// A node set is an array: of XML values for elements, and of strings for the rest.
Result<Json> XPath(std::string_view text, std::string_view path);

}  // namespace towline::adf
