// Where a factory runs: what stands in for its linked services, secrets, URLs and Azure compute.
#pragma once

#include <string>

#include "adf/json.h"

namespace towline::adf {

// With a file, whatever it does not name is refused. Its entries are objects, looked up with Member.
struct Bindings {
  // Checks the file's shape, and makes its relative paths absolute.
  static Result<Bindings> Load(const std::string& path);

  bool live = false;  // --live: everything is used as defined.
  Json linked_services = Json::object();
  Json secrets = Json::object();
  Json urls = Json::object();
  Json global_parameters = Json::object();
  Json activities = Json::object();  // By "PIPELINE/ACTIVITY".
};

}  // namespace towline::adf
