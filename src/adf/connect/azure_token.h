#pragma once

#include <stop_token>
#include <string>

#include "core/status.h"

namespace towline::adf {

// All empty: the machine's own Azure identity, which stands in for the factory's.
struct ServicePrincipal {
  std::string tenant;
  std::string client_id;
  std::string secret;
};

// A bearer token for a resource such as "https://vault.azure.net". Pass it to Services::Conceal.
Result<std::string> AzureToken(const std::string& resource, const ServicePrincipal& principal,
                               const std::stop_token& stop);

}  // namespace towline::adf
