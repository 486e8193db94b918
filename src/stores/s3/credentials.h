#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "core/status.h"

namespace towline::s3 {

// Keys to sign with, or an OAuth token alone, or nothing for anonymous requests.
struct Secret {
  std::string key_id;
  std::string key;
  std::string token;
  std::optional<std::chrono::system_clock::time_point> expires;
};

// Fetches a Secret at first use and again before it expires. Any thread may call it.
class Credentials {
 public:
  // Equal `identity` means the same account. It may hold secrets.
  Credentials(std::string identity, std::function<Result<Secret>()> fetch)
      : identity_(std::move(identity)), fetch_(std::move(fetch)) {}

  static std::shared_ptr<Credentials> Fixed(Secret secret);

  const std::string& identity() const { return identity_; }

  Result<std::shared_ptr<const Secret>> Get();

  // The service has refused `secret` as expired. False where no other can be had.
  bool Discard(const std::shared_ptr<const Secret>& secret);

 private:
  const std::string identity_;
  const std::function<Result<Secret>()> fetch_;
  std::mutex mutex_;
  std::shared_ptr<const Secret> secret_;
  Status failure_;
  std::chrono::system_clock::time_point next_fetch_;
};

}  // namespace towline::s3
