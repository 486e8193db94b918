#pragma once

#include "stores/store.h"

namespace towline::hdfs {

// hdfs://, webhdfs:// or swebhdfs://, all through the WebHDFS API, which needs no Java here. A key is the file's path.
Result<Place> OpenPlace(const Location& location, RunContext& context);

}  // namespace towline::hdfs
