#pragma once

#include <string>

#include "core/location.h"

namespace towline::azure {

// Where an account is and how to sign in, from a location's URL, its settings and the environment.
struct Settings {
  std::string key;  // The place in the account: "CONTAINER/PATH".
  std::string account;
  std::string endpoint;  // Without a closing '/'.

  // At most one way is set. With none, the machine's own Azure identity is used.
  std::string account_key;
  std::string sas;
  std::string client_secret;
  bool managed_identity = false;
  bool anonymous = false;

  std::string tenant_id;
  std::string client_id;
};

Result<Settings> SettingsOf(const Location& location);

}  // namespace towline::azure
