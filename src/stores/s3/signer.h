#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <string_view>

#include "stores/http/client.h"
#include "stores/s3/credentials.h"
#include "stores/s3/dialect.h"

namespace towline::s3 {

// Signature version 4, with the body left out: a checksum header, which is signed, stands for it at a tenth of the
// cost. Any thread may call it.
class Signer {
 public:
  explicit Signer(const Dialect& dialect) : dialect_(dialect) {}

  // `path` and `query` are escaped, and `query` is sorted. The request's header names are in lower case and include
  // "host". `now` is in seconds since 1970.
  void Sign(http::Request& request, std::string_view path, std::string_view query, const Secret& secret,
            const std::string& region, int64_t now);

 private:
  struct SigningKey {
    std::string made_from;
    std::string key;
  };

  std::string KeyFor(const Secret& secret, const std::string& region, const std::string& scope);

  const Dialect& dialect_;
  std::mutex mutex_;
  std::map<std::string, SigningKey> key_of_region_;
};

}  // namespace towline::s3
