// The activities that steer a pipeline.
#pragma once

#include <string_view>

#include "adf/run/step.h"

namespace towline::adf {

struct ControlType {
  std::string_view name;
  Result<ActivityResult> (*run)(Step& step) = nullptr;
  bool container = false;  // A rerun walks through it again, so that its activities leave their results behind.

  // Changes the variables as the run that gave `output` did.
  Status (*replay)(const Step& step, const Json& output) = nullptr;
};

// Null for any other activity.
const ControlType* FindControlType(std::string_view name);

}  // namespace towline::adf
