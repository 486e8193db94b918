// The "[...]" expressions of an ARM template.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <utility>

#include "adf/expression.h"

namespace towline::adf {

// For one thread. The template outlives it.
class ArmScope : public Scope {
 public:
  // `given` is the "parameters" of a parameters file.
  ArmScope(const Json& arm_template, Json given) : template_(arm_template), given_(std::move(given)) {}

  // Hears of an expression that has no value outside Azure, and gives what stands in for it. A discarded value
  // leaves the member out.
  using Fallback = std::function<Json(const std::string& path, const Json& written, const Status& why)>;

  // `value` with its expressions evaluated, at any depth. `path` is its own, and is as it was afterwards.
  Json Resolve(const Json& value, std::string& path, const Fallback& fallback) const;
  Result<Json> Resolve(const Json& value) const;

  // For names, which matter only in that they agree: a parameter or variable without a value stands for its own name.
  Result<std::string> ResolveName(const Json& value) const;

  Result<std::shared_ptr<const Json>> Access(std::string_view accessor, std::string_view argument) const override;
  std::chrono::system_clock::time_point Now() const override { return std::chrono::system_clock::now(); }

 private:
  Result<Json> Definition(std::string_view accessor, std::string_view name) const;

  const Json& template_;
  Json given_;
  mutable bool naming_ = false;
  mutable std::map<std::string, Result<std::shared_ptr<const Json>>> known_;
};

}  // namespace towline::adf
