#pragma once

#include <azure/storage/blobs/blob_service_client.hpp>
#include <azure/storage/blobs/block_blob_client.hpp>
#include <functional>
#include <memory>

#include "stores/azure/settings.h"
#include "stores/http/client.h"

namespace towline::azure {

namespace blobs = Azure::Storage::Blobs;

// What one call of the SDK shares with the transport below it.
struct Exchange {
  std::string_view body;                // Sent from here, and
  std::optional<std::span<char>> into;  // received into here, without the SDK's copies.
  bool slow_answer = false;
  bool despite_stop = false;

  Status trouble;  // Where there was no answer.
  http::Response answer;
  std::string code;  // The service's own error code.

  bool missing() const { return answer.status == 404 && (code == "BlobNotFound" || code == "ContainerNotFound"); }
};

// The SDK signs requests and parses answers. Our own HTTP client carries them, so that timeouts, proxies and Ctrl-C
// work as for every other store, and the SDK's retries are off. Any thread may call it.
class Account {
 public:
  static Result<std::unique_ptr<Account>> Open(Settings settings, const Location& location, RunContext& context);

  const blobs::BlobServiceClient& service() const { return *service_; }
  blobs::BlobContainerClient ContainerOf(std::string_view key) const;
  blobs::BlockBlobClient BlobOf(std::string_view key) const;
  std::string UrlOf(std::string_view key) const;

  // Turns what the SDK throws into a classified error: "cannot ACTION URL: ...".
  Status Call(std::string_view action, std::string_view key, Exchange& exchange,
              const std::function<void(const Azure::Core::Context&)>& call) const;

  // What lets `reader`'s service fetch a blob of this account. Empty where it may not be given that.
  struct Grant {
    std::string url;
    std::string authorization;
  };
  Result<std::optional<Grant>> GrantRead(std::string_view key, const Account& reader) const;

 private:
  explicit Account(Settings settings) : settings_(std::move(settings)) {}

  Settings settings_;
  std::shared_ptr<Azure::Storage::StorageSharedKeyCredential> shared_key_;
  std::shared_ptr<Azure::Core::Credentials::TokenCredential> identity_;
  std::optional<blobs::BlobServiceClient> service_;
};

inline std::string ContainerName(std::string_view key) { return std::string(key.substr(0, key.find('/'))); }
inline std::string BlobName(std::string_view key) {
  return key.contains('/') ? std::string(key.substr(key.find('/') + 1)) : "";
}

}  // namespace towline::azure
