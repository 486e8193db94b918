#include "stores/s3/credentials.h"

#include <algorithm>

namespace towline::s3 {

std::shared_ptr<Credentials> Credentials::Fixed(Secret secret) {
  std::string identity = fmt::format("keys\n{}\n{}\n{}", secret.key_id, secret.key, secret.token);
  return std::make_shared<Credentials>(std::move(identity), [secret = std::move(secret)] { return secret; });
}

Result<std::shared_ptr<const Secret>> Credentials::Get() {
  using Clock = std::chrono::system_clock;
  const std::scoped_lock lock(mutex_);
  if (Clock::now() >= next_fetch_) {
    Result<Secret> fetched = fetch_();
    failure_ = fetched.status();
    const Clock::time_point now = Clock::now();
    // After a failure, the callers that were waiting get the same answer instead of each asking in turn.
    next_fetch_ = now + std::chrono::seconds(1);
    if (fetched.ok()) {
      secret_ = std::make_shared<const Secret>(*std::move(fetched));
      const auto& expires = secret_->expires;
      next_fetch_ = expires ? std::max(next_fetch_, *expires - std::min<Clock::duration>((*expires - now) / 2,
                                                                                         std::chrono::minutes(5)))
                            : Clock::time_point::max();
    } else if (secret_ != nullptr && now >= *secret_->expires) {
      secret_.reset();
    } else if (secret_ != nullptr) {
      next_fetch_ = std::min(*secret_->expires, now + std::chrono::seconds(30));
    }
  }
  if (secret_ == nullptr) return failure_;
  return secret_;
}

bool Credentials::Discard(const std::shared_ptr<const Secret>& secret) {
  if (!secret->expires) return false;
  const std::scoped_lock lock(mutex_);
  if (secret == secret_) {
    secret_.reset();
    next_fetch_ = {};
  }
  return true;
}

}  // namespace towline::s3
