// What is at a file target before the copy.
#pragma once

#include <arrow/type.h>

#include <memory>
#include <optional>
#include <string>

#include "core/context.h"
#include "core/spec.h"
#include "formats/format.h"
#include "stores/store.h"

namespace towline::files {

// Checks the mode against what is there, and returns whether that holds data.
Result<bool> CheckTarget(const Place& target, bool folder, Mode mode);

// Refuses to replace a target that holds the working folder or the source, which may be a SQLite file.
Status CheckReplaceable(const Location& target, const Location& source);

// What new rows must agree with when they are appended.
struct Existing {
  std::shared_ptr<arrow::Schema> schema;  // Null where any columns will do. Of delimited text only the names count.
  bool crlf = false;
  bool ends_in_mid_line = false;
};

Result<Existing> InspectExisting(const Place& target, const Format& format, const FileOptions& options,
                                 RunContext& context);

}  // namespace towline::files
