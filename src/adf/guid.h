#pragma once

#include <string>

namespace towline::adf {

// Random (version 4), in lower case, with hyphens.
std::string NewGuid();

}  // namespace towline::adf
