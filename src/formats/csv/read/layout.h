// What the top of a file says: its delimiter, its title lines and its column names.
#pragma once

#include <string>
#include <vector>

#include "formats/csv/read/records.h"
#include "formats/csv/read/text_stream.h"

namespace towline::csv_read {

struct Layout {
  RecordShape shape;
  std::vector<std::string> names;  // Distinct, and none is empty. There are none where the file has no text.
  std::vector<std::string> notes;  // What was decided, for the user.
};

// Leaves `stream` at the first row.
Result<Layout> ReadLayout(TextStream& stream, const FileOptions& options);

}  // namespace towline::csv_read
