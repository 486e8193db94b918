// Which copies of files need no parsing.
#pragma once

#include "core/spec.h"

namespace towline {

enum class TreeKind {
  kNone,     // The files are read as a table.
  kFolder,   // Files go to a folder.
  kOneFile,  // One file goes to one file of its format.
  kArchive,  // Files go into a zip or tar archive.
};

// Both ends are files. It may look at the source. Without a target, kFolder says that nothing asks for a table.
Result<TreeKind> TreeKindOf(const CopySpec& spec);

}  // namespace towline
