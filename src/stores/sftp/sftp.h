#pragma once

#include "stores/store.h"

namespace towline::sftp {

// sftp://USER@HOST:PORT/PATH. A key is the path on the server; "/~/" starts one in the user's home folder.
Result<Place> OpenPlace(const Location& location, RunContext& context);

}  // namespace towline::sftp
