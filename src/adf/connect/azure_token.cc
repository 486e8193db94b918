#include "adf/connect/azure_token.h"

#include "stores/azure/settings.h"

namespace towline::adf {

Result<std::string> AzureToken(const std::string& resource, const ServicePrincipal& principal,
                               const std::stop_token& stop) {
  RunContext context(stop);
  const azure::Settings settings{
      .client_secret = principal.secret, .tenant_id = principal.tenant, .client_id = principal.client_id};
  return azure::TokenFor(settings, resource.ends_with("/.default") ? resource : resource + "/.default", context);
}

}  // namespace towline::adf
