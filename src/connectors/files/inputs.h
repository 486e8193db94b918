#pragma once

#include <vector>

#include "formats/format.h"
#include "stores/local/listing.h"

namespace towline::files {

std::vector<InputFile> InputsOf(const std::vector<local::ListedFile>& listed);

// Read as plain files, these would give other rows or columns than the table that they store.
Status RefuseTableLayouts(const std::string& path, const std::vector<local::ListedFile>& files);

}  // namespace towline::files
