// References to datasets and linked services, and the parameters that they pass.
#pragma once

#include <chrono>
#include <memory>
#include <string>
#include <string_view>

#include "adf/expression.h"
#include "adf/factory.h"

namespace towline::adf {

// Of a reference in any of its forms: a name, {"referenceName": ...} or {"name": ...}.
Json NameIn(const Json& reference);
Result<std::string> EvaluatedNameIn(const Json& reference, const Scope& scope);

// The reference's scope, with dataset() or linkedService() added.
class ParameterScope final : public Scope {
 public:
  // `outer` outlives it.
  static Result<ParameterScope> Make(const Resource& resource, const Json& reference, const Scope& outer);

  Result<std::shared_ptr<const Json>> Access(std::string_view accessor, std::string_view argument) const override;
  std::chrono::system_clock::time_point Now() const override { return outer_->Now(); }

  // The values of the parameters declared as SecureString.
  const Json& secure_values() const { return secure_values_; }

 private:
  ParameterScope() = default;

  const Scope* outer_ = nullptr;
  std::string_view accessor_;
  std::shared_ptr<const Json> values_;
  Json secure_values_ = Json::array();
};

}  // namespace towline::adf
