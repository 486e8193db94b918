// What is at a file target before the copy.
#pragma once

#include <arrow/type.h>

#include <memory>
#include <string>

#include "core/context.h"
#include "core/spec.h"
#include "formats/format.h"

namespace towline::files {

// Checks the mode against what is there, and returns whether that holds data.
Result<bool> CheckTarget(const TargetSpec& spec);

// What new rows must agree with when they are appended.
struct Existing {
  std::shared_ptr<arrow::Schema> schema;  // Of a text format, only the names count.
  bool crlf = false;
  bool ends_in_mid_line = false;
};

Result<Existing> InspectExisting(const std::string& path, const Format& format, const FileOptions& options);

}  // namespace towline::files
