#pragma once

#include <stop_token>
#include <string>

#include "core/status.h"

namespace towline::cli {

// The main job on an embedded table, told on standard output. With an empty `folder` its files are temporary.
Status RunDemo(const std::string& folder, const std::stop_token& interrupt);

}  // namespace towline::cli
