#include "stores/http/address.h"

#include "stores/http/text.h"

namespace towline::http {

Result<Address> AddressOf(const Location& location) {
  std::string_view host = location.path().substr(0, location.path().find_first_of("/?#"));
  Address address{.rest = std::string(location.path().substr(host.size()))};
  if (const size_t at = host.rfind('@'); at != std::string_view::npos) {
    const size_t colon = std::min(host.find(':'), at);
    address.user = Unescape(host.substr(0, colon));
    if (colon < at) address.password = Unescape(host.substr(colon + 1, at - colon - 1));
    host.remove_prefix(at + 1);
  }
  const size_t colon = host.find(':', host.starts_with('[') ? host.find(']') : 0);
  const int64_t port = colon == std::string_view::npos ? 1 : ParseInteger(host.substr(colon + 1)).value_or(0);
  if (host.empty() || port < 1 || port > 65535) {
    return BadUsage("write {}://HOST:PORT/PATH; in a password, write / ? # as %2F %3F %23", location.scheme());
  }
  address.host = host.substr(0, colon);
  if (colon != std::string_view::npos) address.port = static_cast<int>(port);
  return address;
}

}  // namespace towline::http
