// Linked services as they are defined: their kinds, and their settings as the engine's locations.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "adf/json.h"
#include "core/location.h"

namespace towline::adf {

enum class ServiceKind { kOther, kDatabase, kStore, kWeb };

struct ServiceType {
  ServiceKind kind = ServiceKind::kOther;
  std::string_view dialect;  // Of a database's SQL.
  bool connects = false;     // Else it works only through a binding.
};

ServiceType ServiceTypeOf(std::string_view type);

struct SecretReader {
  std::function<Result<std::string>(const Json&)> read;  // Gives a setting's text, from Key Vault if need be.
  std::function<void(std::string_view)> conceal;
};

// `properties` are the service's typeProperties, evaluated.
Result<Location> DefinedLocation(std::string_view type, const Json& properties, const SecretReader& secrets);

}  // namespace towline::adf
