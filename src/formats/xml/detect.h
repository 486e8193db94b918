#pragma once

#include <optional>
#include <string_view>

#include "core/context.h"
#include "formats/xml/cutter.h"

namespace towline::xml {

// The path of the records, from the start of a document: of the only elements that hold data. Where there is a choice
// the error lists it. Unset for a document that holds nothing.
Result<std::optional<ElementPath>> DetectRecords(std::string_view head, RunContext& context);

}  // namespace towline::xml
