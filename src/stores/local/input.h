#pragma once

#include <arrow/io/interfaces.h>

#include <memory>
#include <stop_token>
#include <string>

#include "core/status.h"

namespace towline::local {

// Standard input for "-". Waiting ends when `stop` is set.
Result<std::shared_ptr<arrow::io::InputStream>> OpenInputPipe(const std::string& path, std::stop_token stop);

}  // namespace towline::local
