#pragma once

#include "formats/records/path.h"
#include "formats/records/window.h"

namespace towline::json {

// Of each value in `input`, only what `path` leads to, and the line ends of the rest. It never holds a value whole.
// Fails where the path leads to nothing. What it leaves out is checked only for its nesting.
std::unique_ptr<ByteStream> SelectValues(std::unique_ptr<ByteStream> input, records::Path path);

}  // namespace towline::json
