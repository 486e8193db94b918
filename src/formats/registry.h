#pragma once

#include <string>
#include <string_view>

#include "formats/format.h"

namespace towline {

// Fails with kUsage, listing the formats.
Result<const Format*> FormatNamed(std::string_view name);

// By the extension, looking past a codec's as in "a.csv.gz". Null where it names no format.
const Format* FormatOfPath(std::string_view path);

// Refuses options for text where the format is not text, instead of ignoring them.
Status CheckOptionsApply(const Format& format, const FileOptions& options);

// "a" for "data/a.csv.gz".
std::string StemOfPath(std::string_view path);

}  // namespace towline
