// Values to text.
#pragma once

#include "types/canonical.h"
#include "types/spelling.h"

namespace towline {

// Renders a column of any canonical type as utf8. NULL stays NULL. Values inside a list, map or struct keep the
// standard spelling. Fails with kBadData where the date format would lose part of a value.
Result<std::shared_ptr<arrow::StringArray>> RenderColumn(const Column& column, const Spelling& spelling = {});

// As RenderColumn, but json inside a list, map or struct stands as it is, not as a string.
Result<std::shared_ptr<arrow::StringArray>> RenderForJson(const Column& column);

// Whether RenderForJson gives JSON for this type, and not the content of a string. NaN and Infinity are exceptions.
bool IsBareInJson(const arrow::DataType& type);

void AppendJsonString(std::string_view value, std::string& json);

}  // namespace towline
