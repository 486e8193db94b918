// What an activity that does work implements. Control flow belongs to the runner.
#pragma once

#include <stop_token>
#include <string>

#include "adf/bindings.h"
#include "adf/expression.h"
#include "adf/factory.h"

namespace towline::adf {

class Services;  // adf/connect/services.h: one run's linked services, secrets and budget.

// One attempt at one activity. The runner owns retries, timeouts and bound stand-ins.
struct ActivityCall {
  const Factory& factory;
  Services& services;
  const Json& activity;  // As written, with nothing evaluated.
  const Scope& scope;
  const Json& binding;  // This activity's entry in the bindings, or null.
  std::string run_id;   // Of this activity, as a GUID.
  std::stop_token stop;
  std::function<void(std::string)> note;  // Tells the user of a choice or a fallback.
};

struct ActivityResult {
  Status status;
  Json output = Json::object();  // With Data Factory's field names; a failure may have some too.
  std::string error_code;
};

// Hears what an activity needs, without connecting to anything. A `path` is relative to the activity.
class Checker {
 public:
  virtual ~Checker() = default;

  virtual const Factory& factory() const = 0;
  virtual const Bindings* bindings() const = 0;  // Null where none were given.

  virtual void Invalid(std::string_view path, std::string message) = 0;
  virtual void Unsupported(std::string_view path, std::string message) = 0;
  virtual void Warn(std::string_view path, std::string message) = 0;

  // For the starter bindings file, and to say what given bindings lack.
  virtual void UsesLinkedService(const Resource& service) = 0;
  virtual void UsesSecret(std::string name) = 0;
  virtual void UsesUrl(std::string prefix) = 0;
};

struct ActivityType {
  std::string_view name;
  ActivityResult (*run)(const ActivityCall& call) = nullptr;

  // Whatever `run` would refuse, and the text alone can tell, it reports.
  void (*check)(const Json& activity, Checker& checker) = nullptr;
};

// Null for control flow, for Azure compute and for what is not known.
const ActivityType* FindActivityType(std::string_view name);

}  // namespace towline::adf
