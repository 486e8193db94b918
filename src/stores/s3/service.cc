#include "stores/s3/service.h"

#include <simdutf.h>

#include <algorithm>
#include <cctype>

#include "stores/http/text.h"

namespace towline::s3 {
namespace {

constexpr size_t kMostKeyBytes = 1024;

bool IsAnyOf(std::string_view code, std::initializer_list<std::string_view> codes) {
  return std::ranges::contains(codes, code);
}

Status CheckKey(std::string_view key, const Dialect& dialect) {
  const std::string_view object = ObjectOf(key);
  if (!key.empty() && (!IsPlainLabel(BucketOf(key), "._") || BucketOf(key).starts_with('.'))) {
    return Failure("{} is not a bucket's name", Excerpt(BucketOf(key)));
  }
  if (object.size() > kMostKeyBytes) return Failure("a key may have at most {} bytes; shorten the name", kMostKeyBytes);
  if (!simdutf::validate_utf8(object.data(), object.size())) return Failure("a key must be UTF-8; rename the file");
  if (dialect.google && (object.contains('\r') || object.contains('\n') || object == "." || object == "..")) {
    return Failure(R"(a key there cannot hold a line break, or be "." or ".."; rename the file)");
  }
  return Status::OK();
}

std::string_view RemedyFor(const Reply& reply) {
  if (IsAnyOf(reply.code, {"InvalidAccessKeyId", "SignatureDoesNotMatch", "InvalidSecurity", "InvalidToken"})) {
    return "; check the credentials";
  }
  if (reply.code == "ExpiredToken") return "; renew the credentials";
  if (reply.code == "RequestTimeTooSkewed") return "; set this machine's clock";
  if (reply.code == "InvalidObjectState") return "; restore it from its archive tier first";
  if (reply.code == "NoSuchBucket") return "; check its name, or make it first";
  return reply.status == 401 || reply.status == 403 ? "; check the credentials and what they may do" : "";
}

// Of an error's body only the code and the message are shown. The rest may repeat the request, its token included.
Status Classify(const Reply& reply, const std::string& place, std::string_view said) {
  const std::string cause = reply.code.empty() ? fmt::format("HTTP status {}", reply.status)
                                               : fmt::format("{:.60} {:?}", reply.code, said.substr(0, 300));
  std::string message = fmt::format("{}: {}{}", place, cause, RemedyFor(reply));
  if (IsAnyOf(reply.code,
              {"SlowDown", "ServiceUnavailable", "Throttling", "ThrottlingException", "RequestLimitExceeded"})) {
    return http::ErrorFor({.status = 503, .headers = reply.headers}, std::move(message));
  }
  if (IsAnyOf(reply.code, {"InternalError", "RequestTimeout", "IncompleteBody", "BadDigest", "OperationAborted",
                           "XAmzContentChecksumMismatch", "ConditionalRequestConflict"})) {
    return MakeError(Fault::kTransient, std::move(message));
  }
  return http::ErrorFor(reply, std::move(message));
}

}  // namespace

std::string_view BucketOf(std::string_view key) { return key.substr(0, key.find('/')); }
std::string_view ObjectOf(std::string_view key) { return key.substr(std::min(key.size(), BucketOf(key).size() + 1)); }

bool IsPlainLabel(std::string_view name, std::string_view others) {
  return !name.empty() && std::ranges::all_of(name, [&](char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '-' || others.contains(c);
  });
}

bool Service::IsSameAccount(const Service& other) const {
  return options_.dialect == other.options_.dialect && options_.endpoint == other.options_.endpoint &&
         options_.credentials->identity() == other.options_.credentials->identity();
}

std::string Service::PlaceOf(const Call& call) const {
  return fmt::format("cannot {} {}", call.action, UrlOf(call.about.empty() ? call.key : call.about));
}

Result<Reply> Service::Send(const Call& call) {
  if (const Status status = CheckKey(call.key, dialect()); !status.ok()) return At(PlaceOf(call), status);
  const std::string region = RegionOf(BucketOf(call.key));
  std::string right_region;
  ARROW_ASSIGN_OR_RAISE(Reply reply, SendOnce(call, region, right_region));
  if (reply.error.ok() || right_region == region || !IsPlainLabel(right_region, "_")) return reply;
  {
    const std::scoped_lock lock(mutex_);
    region_of_bucket_[std::string(BucketOf(call.key))] = right_region;
  }
  return SendOnce(call, std::string(right_region), right_region);
}

Result<Reply> Service::Expect(const Call& call) {
  ARROW_ASSIGN_OR_RAISE(Reply reply, Send(call));
  ARROW_RETURN_NOT_OK(reply.error);
  return reply;
}

Result<Reply> Service::SendOnce(const Call& call, const std::string& region, std::string& right_region) {
  const auto secret = options_.credentials->Get();
  if (!secret.ok()) return At(PlaceOf(call), secret.status());

  const Endpoint endpoint = EndpointFor(BucketOf(call.key), region);
  std::string path = endpoint.path;
  if (!ObjectOf(call.key).empty() || path.empty()) path += "/" + http::Escape(ObjectOf(call.key), "/");
  std::string query;
  for (const auto& [name, value] : call.query) {
    query += fmt::format("{}{}={}", query.empty() ? "" : "&", name, http::Escape(value));
  }
  http::Request request = call.request;
  request.url = fmt::format("{}://{}{}{}{}", endpoint.scheme, endpoint.host, path, query.empty() ? "" : "?", query);
  request.headers.emplace_back("host", endpoint.host);
  if (!(*secret)->key_id.empty()) {
    const int64_t now = std::chrono::system_clock::to_time_t(std::chrono::system_clock::now());
    signer_.Sign(request, path, query, **secret, region, now);
  } else if (!(*secret)->token.empty()) {
    request.headers.emplace_back("authorization", "Bearer " + (*secret)->token);
  }

  Result<http::Response> response = options_.client->Send(request);
  if (!response.ok()) return At(fmt::format("{} at {}", PlaceOf(call), endpoint.host), response.status());
  Reply reply{*std::move(response)};
  // A copy or a completion sends 200 at once, and may still fail.
  if (reply.ok() && !(request.slow_answer && reply.body.contains("<Error"))) return reply;

  pugi::xml_document document;
  document.load_buffer(reply.body.data(), reply.body.size());
  const pugi::xml_node error = document.child("Error");
  reply.code = error.child_value("Code");
  if (!IsPlainLabel(reply.code, "._")) reply.code.clear();
  reply.error = Classify(reply, PlaceOf(call), error.child_value("Message"));
  right_region = reply.header("x-amz-bucket-region");
  if (right_region.empty()) right_region = error.child_value("Region");
  const bool expired = reply.code == "ExpiredToken" || reply.status == 401;
  if (expired && options_.credentials->Discard(*secret))
    reply.error = MakeError(Fault::kTransient, reply.error.message());
  return reply;
}

Result<pugi::xml_node> Service::Parse(const Call& call, const Reply& reply, const char* name,
                                      pugi::xml_document& document) const {
  // A key may be all white space, or hold a carriage return.
  constexpr unsigned kExactly = pugi::parse_cdata | pugi::parse_escapes | pugi::parse_ws_pcdata_single;
  if (document.load_buffer(reply.body.data(), reply.body.size(), kExactly, pugi::encoding_utf8)) {
    if (const pugi::xml_node root = document.child(name)) return root;
  }
  return MakeError(Fault::kTransient,
                   fmt::format("{}: the answer is not a whole {}; check the endpoint", PlaceOf(call), name));
}

Endpoint Service::EndpointFor(std::string_view bucket, const std::string& region) const {
  Endpoint endpoint =
      options_.endpoint
          ? *options_.endpoint
          : Endpoint{"https", fmt::format("s3.{}.amazonaws.com{}", region, region.starts_with("cn-") ? ".cn" : "")};
  if (bucket.empty()) return endpoint;
  // A dot would not match the server's certificate, and a host's name has no case.
  const bool fits_host =
      IsPlainLabel(bucket) && std::ranges::none_of(bucket, [](char c) { return c >= 'A' && c <= 'Z'; });
  if (fits_host && !options_.path_style) {
    endpoint.host = fmt::format("{}.{}", bucket, endpoint.host);
  } else {
    endpoint.path.append("/").append(bucket);
  }
  return endpoint;
}

std::string Service::RegionOf(std::string_view bucket) {
  const std::scoped_lock lock(mutex_);
  const auto found = region_of_bucket_.find(bucket);
  return found == region_of_bucket_.end() ? options_.region : found->second;
}

}  // namespace towline::s3
