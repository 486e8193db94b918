#pragma once

#include <filesystem>

#include "adf/factory.h"

namespace towline::adf {

// Adds the factory's resources in an ARM template, with the values of the parameters file beside it.
Status ReadArmTemplate(const Json& arm_template, const std::filesystem::path& file, Factory& factory);

}  // namespace towline::adf
