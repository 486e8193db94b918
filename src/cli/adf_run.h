// What the commands that take a factory share.
#pragma once

#include <string>
#include <vector>

#include "adf/run/runner.h"
#include "cli/adf_options.h"

namespace towline::cli {

// --params FILE, and over it each -p NAME=VALUE as a string.
Result<adf::Json> ReadParameters(const std::string& file, const std::vector<std::string>& pairs);

// A factory, and where it runs.
struct Deployment {
  static Result<Deployment> Load(const FactoryOptions& options);

  adf::Factory factory;
  adf::Bindings bindings;
  adf::Clock clock;
  std::string identity;  // The paths of the factory and of its bindings.
};

// Empty for an option that was not given.
Result<std::optional<adf::Time>> TimeOption(std::string_view option, const std::string& text);

adf::Json JsonOf(const adf::RunReport& report);

// Whole lines, from any thread.
void Say(std::string_view line);
void PrintReport(const adf::Json& report);

}  // namespace towline::cli
