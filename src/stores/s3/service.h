#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <pugixml.hpp>
#include <string>
#include <string_view>

#include "stores/http/client.h"
#include "stores/s3/signer.h"

namespace towline::s3 {

struct Endpoint {
  std::string scheme;  // "http" or "https".
  std::string host;    // With the port, unless that is the scheme's own.
  std::string path;    // Empty, or starts with '/'.

  bool operator==(const Endpoint&) const = default;
};

struct ServiceOptions {
  const Dialect* dialect = nullptr;
  std::optional<Endpoint> endpoint;  // Unset: Amazon's own, by region.
  std::string url_prefix;            // Before a key, in messages.
  std::string region;
  std::string project;  // Google's, for listing and making buckets.
  bool path_style = false;
  bool checksums = true;
  std::shared_ptr<Credentials> credentials;
  std::shared_ptr<http::Client> client;
};

struct Call {
  std::string_view action;  // For messages: "cannot ACTION URL".
  std::string_view key;     // "BUCKET/OBJECT", "BUCKET/" or "".
  std::string_view about;   // The key that messages name, where that is another.
  std::map<std::string, std::string> query;
  http::Request request;  // Without a URL.
};

struct Reply : http::Response {
  std::string code;  // Such as "NoSuchKey".
  Status error;      // For any answer but success, also one whose status is 200.
};

std::string_view BucketOf(std::string_view key);
std::string_view ObjectOf(std::string_view key);

// One account at one endpoint: where requests go, how they are signed, and what their errors mean. Any thread may call
// it.
class Service {
 public:
  Service(ServiceOptions options, RunContext& context)
      : options_(std::move(options)), context_(context), signer_(*options_.dialect) {}

  const ServiceOptions& options() const { return options_; }
  const Dialect& dialect() const { return *options_.dialect; }
  RunContext& context() const { return context_; }
  std::string UrlOf(std::string_view key) const { return options_.url_prefix + std::string(key); }
  bool IsSameAccount(const Service& other) const;

  // Fails only where no answer came. It finds a bucket's region by itself.
  Result<Reply> Send(const Call& call);

  // As Send, but a Reply's error is the result.
  Result<Reply> Expect(const Call& call);

  // The element `name`, which must be the root of a reply's body.
  Result<pugi::xml_node> Parse(const Call& call, const Reply& reply, const char* name,
                               pugi::xml_document& document) const;

  // "cannot ACTION URL".
  std::string PlaceOf(const Call& call) const;

 private:
  Result<Reply> SendOnce(const Call& call, const std::string& region, std::string& right_region);
  Endpoint EndpointFor(std::string_view bucket, const std::string& region) const;
  std::string RegionOf(std::string_view bucket);

  const ServiceOptions options_;
  RunContext& context_;
  Signer signer_;
  std::mutex mutex_;
  std::map<std::string, std::string, std::less<>> region_of_bucket_;
};

// Letters, digits, '-' and those in `others`: safe in a host's name.
bool IsPlainLabel(std::string_view name, std::string_view others = "");

}  // namespace towline::s3
