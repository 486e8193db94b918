#pragma once

#include <optional>
#include <string>

#include "core/location.h"

namespace towline::http {

// SCHEME://USER:PASSWORD@HOST:PORT, and what follows.
struct Address {
  std::string user;  // Unescaped, like the password.
  std::string password;
  std::string host;  // An IPv6 address keeps its brackets.
  std::optional<int> port;
  std::string rest;  // As it was typed.
};

Result<Address> AddressOf(const Location& location);

}  // namespace towline::http
