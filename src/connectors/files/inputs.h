#pragma once

#include <vector>

#include "formats/format.h"
#include "stores/walk.h"

namespace towline::files {

bool IsLocal(const Location& location);
bool IsPipe(const Location& location);

// The data files of a table: at least one. A Delta table is refused, since its files are not its rows.
Result<std::vector<Found>> FindTableFiles(const Place& place, const FileFilter& filter, RunContext& context);

Result<InputFile> InputOf(const Place& place, const Entry& entry, bool remote);

}  // namespace towline::files
