#include "stores/hdfs/service.h"

#include "stores/http/address.h"
#include "stores/http/text.h"

namespace towline::hdfs {
namespace {

constexpr int kWebPort = 9870;
constexpr int kSecureWebPort = 9871;

}  // namespace

Result<Service> Service::Open(const Location& location, RunContext& context) {
  ARROW_RETURN_NOT_OK(http::CheckSettings(location, {"endpoint", "user", "delegation_token"}));
  ARROW_ASSIGN_OR_RAISE(const http::Address address, http::AddressOf(location));
  Service service;
  ARROW_ASSIGN_OR_RAISE(service.client_, http::MakeClient(location, context));
  const std::string& scheme = location.scheme();
  service.shown_ =
      fmt::format("{}://{}{}", scheme, address.host, address.port ? fmt::format(":{}", *address.port) : "");
  service.key_ = address.rest.empty() ? "/" : address.rest;
  // The port in an hdfs:// URL is that of Hadoop's own protocol.
  const bool secure = scheme == "swebhdfs";
  const int port = scheme == "hdfs" ? kWebPort : address.port.value_or(secure ? kSecureWebPort : kWebPort);
  service.endpoint_ =
      location.setting("endpoint").value_or(fmt::format("http{}://{}:{}", secure ? "s" : "", address.host, port));
  if (service.endpoint_.ends_with('/')) service.endpoint_.pop_back();
  const std::string token = http::SettingOr(location, "delegation_token", {"HADOOP_DELEGATION_TOKEN"});
  const std::string user =
      address.user.empty() ? http::SettingOr(location, "user", {"HADOOP_USER_NAME", "USER"}) : address.user;
  if (!token.empty()) {
    service.identity_ = "&delegation=" + http::Escape(token);
  } else if (!user.empty()) {
    service.identity_ = "&user.name=" + http::Escape(user);
  }
  return service;
}

Result<http::Response> Service::Exchange(const Call& call) const {
  http::Request request{
      .method = call.method,
      .url = fmt::format("{}/webhdfs/v1{}?op={}{}", endpoint_, http::Escape(call.key, "/"), call.operation, identity_),
      .despite_stop = call.despite_stop};
  for (const auto& [name, value] : call.parameters) request.url += fmt::format("&{}={}", name, http::Escape(value));
  if (call.body || call.into) {
    ARROW_ASSIGN_OR_RAISE(http::Response redirect, client_->Send(request));
    if (redirect.status != 307) {
      if (!redirect.ok()) return redirect;
      return Failure("the NameNode named no DataNode");
    }
    request.url = redirect.header("location");
    if (endpoint_.starts_with("https:") && !request.url.starts_with("https:")) {
      return Failure("the NameNode named a DataNode without TLS");
    }
    request.body = call.body.value_or("");
    request.into = call.into;
    request.headers = {{"content-type", "application/octet-stream"}};
  }
  return client_->Send(request);
}

Result<nlohmann::json> Service::Send(const Call& call) const {
  const std::string place = fmt::format("cannot {} {}", call.method == "GET" ? "read" : "write", UrlOf(call.key));
  ARROW_ASSIGN_OR_RAISE(const http::Response response, At(place, Exchange(call)));
  nlohmann::json answer = nlohmann::json::parse(response.body, nullptr, /*allow_exceptions=*/false);
  if (response.ok()) {
    if (call.into && (response.overflowed || response.filled != call.into->size())) {
      return MakeError(Fault::kTransient, place + ": the DataNode sent another range than was asked for");
    }
    if (!answer.is_object() && !response.body.empty()) return Failure("{}: the server does not speak WebHDFS", place);
    return answer.is_object() ? answer : nlohmann::json::object();
  }
  const auto said = [&](const char* field) {
    return answer.is_object() ? answer.value(nlohmann::json::json_pointer(field), "") : "";
  };
  const std::string kind = said("/RemoteException/exception");
  if (kind == "FileNotFoundException") return nlohmann::json();
  if (kind == "FileAlreadyExistsException") return MakeError(Fault::kExists, place + ": it exists already");
  if (response.status == 401) return Failure("{}: the cluster wants Kerberos; set HADOOP_DELEGATION_TOKEN", place);
  // A message about a token quotes it.
  const std::string text =
      kind.contains("Token") || kind.contains("Security") ? kind : said("/RemoteException/message");
  const std::string message =
      fmt::format("{}: {} (HTTP status {})", place, text.substr(0, text.find('\n')), response.status);
  const bool passes =
      kind == "RetriableException" || kind == "RecoveryInProgressException" || kind == "AlreadyBeingCreatedException";
  return passes ? MakeError(Fault::kTransient, message) : http::ErrorFor(response, message);
}

}  // namespace towline::hdfs
