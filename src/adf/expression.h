// The expression language of pipelines, datasets, linked services and triggers.
#pragma once

#include <chrono>
#include <span>
#include <string>
#include <vector>

#include "adf/json.h"

namespace towline::adf {

// What an expression can see. Any thread may call it.
class Scope {
 public:
  virtual ~Scope() = default;

  // The value of pipeline(), variables('x'), item(), activity('x'), dataset(), linkedService(), trigger() or
  // triggerBody(). `accessor` is in lower case. Shared, since a Lookup's output is read once for each of its rows.
  virtual Result<std::shared_ptr<const Json>> Access(std::string_view accessor, std::string_view argument) const = 0;

  virtual std::chrono::system_clock::time_point Now() const = 0;
};

// `value` with every expression in it, at any depth, replaced by its result: "@...", "...@{...}..." and
// {"value": ..., "type": "Expression"}.
Result<Json> Evaluate(const Json& value, const Scope& scope);

// Whether Evaluate could change it.
bool HoldsExpression(const Json& value);

// What an expression reads, as far as its text tells: pipeline().parameters.day is {"pipeline", "", {"parameters",
// "day"}}.
struct Reference {
  std::string accessor;
  std::string argument;
  std::vector<std::string> members;
};

// Checks the syntax, the functions' names and their numbers of arguments, at any depth. Evaluates nothing.
Result<std::vector<Reference>> Inspect(const Json& value);

}  // namespace towline::adf
