#pragma once

#include <string>

#include "core/spec.h"

namespace towline::cli {

// Makes the spec's log a local CSV file. It refuses to overwrite a file that is not such a log.
Status LogBadRowsTo(const std::string& path, BadRowsSpec& spec);

}  // namespace towline::cli
