#include "adf/web/web.h"

#include <arrow/util/base64.h>
#include <arrow/util/string.h>

#include <algorithm>
#include <optional>

#include "adf/connect/azure_token.h"
#include "adf/connect/services.h"
#include "adf/run/timing.h"
#include "adf/web/callback.h"
#include "adf/web/exchange.h"

namespace towline::adf {
namespace {

using namespace std::chrono_literals;

enum class SignIn { kNone, kBasic, kIdentity, kServicePrincipal };

Result<SignIn> SignInOf(const Json& authentication) {
  const std::string type = LowerName(AsText(Member(authentication, "type")));
  if (type.empty() || type == "none" || type == "anonymous") return SignIn::kNone;
  if (type == "basic") return SignIn::kBasic;
  if (type == "msi" || type.ends_with("managedidentity")) return SignIn::kIdentity;
  if (type == "serviceprincipal" && Member(authentication, "pfx").is_null()) return SignIn::kServicePrincipal;
  return BadUsage(
      "signing in with a certificate or by {} is not supported; use Basic, MSI or a service principal's key",
      Excerpt(AsText(Member(authentication, "type"))));
}

Result<std::string> MethodOf(const Json& value) {
  std::string method = arrow::internal::AsciiToUpper(AsText(value));
  constexpr std::string_view kMethods[] = {"GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS", "TRACE"};
  if (std::ranges::contains(kMethods, method)) return method;
  return BadUsage("{} is not a method; use GET, POST, PUT, PATCH or DELETE", Excerpt(method));
}

Status CheckNothingAttached(const Json& properties) {
  if (Member(properties, "datasets").empty() && Member(properties, "linkedServices").empty()) return Status::OK();
  return BadUsage("sending datasets and linked services along with a web call is not supported; put them in the body");
}

void SetHeader(WebRequest& request, std::string name, std::string value) {
  std::erase_if(request.headers, [&](const auto& header) { return SameName(header.first, name); });
  request.headers.emplace_back(std::move(name), std::move(value));
}

Result<Json> PropertiesOf(const ActivityCall& call) {
  ARROW_ASSIGN_OR_RAISE(Json properties, Evaluate(Member(call.activity, "typeProperties"), call.scope));
  ARROW_RETURN_NOT_OK(CheckNothingAttached(properties));
  return properties;
}

// All but the URL.
Result<WebRequest> RequestOf(const Json& properties, const ActivityCall& call) {
  WebRequest request;
  ARROW_ASSIGN_OR_RAISE(request.method, At("method", MethodOf(Member(properties, "method"))));
  ARROW_ASSIGN_OR_RAISE(request.timeout,
                        At("httpRequestTimeout", AsTimespan(Member(properties, "httpRequestTimeout"), 1min)));
  if (request.method != "GET" && request.method != "HEAD") request.body = AsText(Member(properties, "body"));
  if (!request.body.empty()) SetHeader(request, "Content-Type", "application/json");

  const Json& written = Member(properties, "headers");
  const Json headers = written.is_string() ? ParseJson(AsText(written)).ValueOr(written) : written;
  if (!headers.is_object() && !AsText(headers).empty()) return BadUsage("headers: must be an object");
  if (!headers.is_object()) return request;
  for (const auto& [name, value] : headers.items()) {
    const std::string lower = LowerName(name);
    const bool secret = value.is_object() || lower.contains("authorization") || lower.ends_with("key");
    ARROW_ASSIGN_OR_RAISE(std::string text, secret ? call.services.Secret(value, call.scope, call.stop)
                                                   : Result<std::string>(AsText(value)));
    SetHeader(request, name, std::move(text));
  }
  return request;
}

Status AddToken(WebRequest& request, const std::string& resource, const ServicePrincipal& principal,
                const ActivityCall& call) {
  if (!request.url.starts_with("https://")) return BadUsage("an Azure token is sent only over HTTPS");
  ARROW_ASSIGN_OR_RAISE(const std::string token, AzureToken(resource, principal, call.stop));
  call.services.Conceal(token);
  SetHeader(request, "Authorization", "Bearer " + token);
  return Status::OK();
}

Status Authenticate(WebRequest& request, const Json& authentication, bool stand_in, const ActivityCall& call) {
  ARROW_ASSIGN_OR_RAISE(const SignIn sign_in, SignInOf(authentication));
  if (sign_in == SignIn::kNone) return Status::OK();
  if (stand_in && sign_in != SignIn::kBasic) return Status::OK();  // A real token goes to no stand-in.
  const std::string user = AsText(Member(authentication, "username"));
  ARROW_ASSIGN_OR_RAISE(const std::string password,
                        call.services.Secret(Member(authentication, "password"), call.scope, call.stop));
  if (sign_in == SignIn::kBasic) {
    const std::string encoded = arrow::util::base64_encode(user + ":" + password);
    call.services.Conceal(encoded);
    SetHeader(request, "Authorization", "Basic " + encoded);
    return Status::OK();
  }
  ServicePrincipal principal;
  if (sign_in == SignIn::kServicePrincipal) principal = {AsText(Member(authentication, "userTenant")), user, password};
  return AddToken(request, AsText(Member(authentication, "resource")), principal, call);
}

Result<WebRequest> SignedRequestOf(const Json& properties, const ActivityCall& call) {
  ARROW_ASSIGN_OR_RAISE(WebRequest request, RequestOf(properties, call));
  const std::string url(Trimmed(AsText(Member(properties, "url"))));
  ARROW_ASSIGN_OR_RAISE(request.url, call.services.BindUrl(url));
  ARROW_RETURN_NOT_OK(
      At("authentication", Authenticate(request, Member(properties, "authentication"), request.url != url, call)));
  return request;
}

// The name in https://VAULT.vault.azure.net/secrets/NAME, which is how a pipeline reads a secret. Else empty.
std::string VaultSecretIn(const Json& properties) {
  const std::string url = AsText(Member(properties, "url"));
  const std::string origin = OriginOf(url);
  const size_t folder = url.find("/secrets/");
  if (!origin.contains(".vault.") || folder == std::string::npos) return "";
  const size_t start = folder + std::string_view("/secrets/").size();
  return url.substr(start, url.find_first_of("/?", start) - start);
}

bool AnswersFromBindings(const Json& properties, const Bindings& bindings) {
  return SameName(AsText(Member(properties, "method")), "GET") &&
         !Member(bindings.secrets, VaultSecretIn(properties)).is_null();
}

Result<ActivityResult> CallWeb(const ActivityCall& call) {
  ARROW_ASSIGN_OR_RAISE(const Json properties, PropertiesOf(call));
  const std::string secret_name = VaultSecretIn(properties);
  if (AnswersFromBindings(properties, call.services.bindings())) {
    ARROW_ASSIGN_OR_RAISE(const std::string value,
                          call.services.Secret({{"secretName", secret_name}}, call.scope, call.stop));
    return ActivityResult{.output = {{"value", value}}};
  }
  ARROW_ASSIGN_OR_RAISE(WebRequest request, SignedRequestOf(properties, call));
  ARROW_ASSIGN_OR_RAISE(const bool at_once, At("turnOffAsync", AsBool(Member(properties, "turnOffAsync"), false)));
  request.follow_accepted = !at_once;
  ARROW_ASSIGN_OR_RAISE(const http::Response response, Exchange(std::move(request), call));
  ActivityResult result = ResultOf(response, call);
  if (!secret_name.empty()) call.services.Conceal(AsText(Member(result.output, "value")));
  return result;
}

// With reportStatusOnCallBack the body is {"Output": ..., "Error": {"ErrorCode": ..., "Message": ...}, "StatusCode":
// ...}.
Result<ActivityResult> ReportedResult(const Json& report) {
  ARROW_ASSIGN_OR_RAISE(const int64_t status,
                        At("the callback's StatusCode", AsInteger(Member(report, "StatusCode"), 200)));
  ActivityResult result;
  if (const Json& output = Member(report, "Output"); !output.is_null()) result.output = output;
  if (status < 400) return result;
  result.status = Failure("the callback reported status {}: {}", status, AsText(Member(report, {"Error", "Message"})));
  result.error_code = AsText(Member(report, {"Error", "ErrorCode"}));
  return result;
}

Result<ActivityResult> CallHook(const ActivityCall& call) {
  ARROW_ASSIGN_OR_RAISE(const Json properties, PropertiesOf(call));
  ARROW_ASSIGN_OR_RAISE(const auto timeout, At("timeout", AsTimespan(Member(properties, "timeout"), 10min)));
  ARROW_ASSIGN_OR_RAISE(const bool reports,
                        At("reportStatusOnCallBack", AsBool(Member(properties, "reportStatusOnCallBack"), false)));
  ARROW_ASSIGN_OR_RAISE(WebRequest request, SignedRequestOf(properties, call));
  if (request.body.empty()) SetHeader(request, "Content-Type", "application/json");
  Json body = ParseJson(request.body.empty() ? "{}" : request.body).ValueOr(Json());
  if (!body.is_object()) return BadUsage("body: must be a JSON object, to which callBackUri is added");
  ARROW_ASSIGN_OR_RAISE(const Callback callback, Callback::Listen());
  body["callBackUri"] = callback.url();
  request.body = JsonText(body);

  // Listening starts first: a service may call back before it answers.
  const Deadline deadline(timeout, call.stop);
  Result<std::string> called_back;
  std::stop_source given_up;
  const std::stop_callback on_deadline(deadline.token(), [&] { given_up.request_stop(); });
  std::jthread listener([&] { called_back = callback.Await(given_up.get_token()); });
  const Result<http::Response> response = Exchange(std::move(request), call);
  if (!response.ok() || !response->ok()) given_up.request_stop();
  listener.join();

  ARROW_RETURN_NOT_OK(response);
  if (!response->ok()) return ResultOf(*response, call);
  if (!called_back.ok() && deadline.passed()) {
    return ActivityResult{.status = Failure("no callback came to {}: it {}; TOWLINE_CALLBACK_HOST sets the address",
                                            OriginOf(callback.url()), deadline.Error().message()),
                          .error_code = "Timeout"};
  }
  ARROW_RETURN_NOT_OK(called_back);
  Json output = called_back->empty() ? Json::object() : OutputOf(*called_back, call);
  if (reports) return ReportedResult(output);
  return ActivityResult{.output = std::move(output)};
}

Result<ActivityResult> CallFunction(const ActivityCall& call) {
  ARROW_ASSIGN_OR_RAISE(const Json properties, PropertiesOf(call));
  ARROW_ASSIGN_OR_RAISE(WebRequest request, RequestOf(properties, call));
  ARROW_ASSIGN_OR_RAISE(const Service app,
                        call.services.Resolve(Member(call.activity, "linkedServiceName"), call.scope, call.stop));
  const std::string& base = app.location.secret_text();
  request.url =
      fmt::format("{}{}api/{}", base, base.ends_with('/') ? "" : "/", AsText(Member(properties, "functionName")));
  request.timeout = 230s;  // Azure's limit for a function's answer.
  ARROW_ASSIGN_OR_RAISE(const std::string key,
                        call.services.Secret(Member(app.properties, "functionKey"), call.scope, call.stop));
  if (!key.empty()) SetHeader(request, "x-functions-key", key);
  if (const std::string resource = AsText(Member(app.properties, "resourceId")); !resource.empty()) {
    ARROW_RETURN_NOT_OK(AddToken(request, resource, {}, call));
  }
  ARROW_ASSIGN_OR_RAISE(const http::Response response, Exchange(std::move(request), call));
  return ResultOf(response, call);
}

ActivityResult Flattened(Result<ActivityResult> result) {
  return result.ok() ? *std::move(result) : ActivityResult{.status = result.status()};
}

void CheckMethod(const Json& properties, Checker& checker) {
  const Json& method = Member(properties, "method");
  if (const Status status = MethodOf(method).status(); !status.ok() && !HoldsExpression(method)) {
    checker.Invalid("typeProperties.method", status.message());
  }
}

// The server that a URL names, where its text tells even though its path is computed.
std::string WrittenOrigin(const Json& url) {
  std::string text = AsText(url.is_object() ? Member(url, "value") : url);
  if (constexpr std::string_view kConcat = "@concat('"; LowerName(text).starts_with(kConcat)) {
    text = text.substr(kConcat.size(), text.find('\'', kConcat.size()) - kConcat.size()) + "@{";
  }
  const size_t computed = text.find("@{");
  text.resize(std::min(text.size(), computed));
  const std::string origin = OriginOf(text);
  return computed != std::string::npos && text.size() <= origin.size() ? "" : origin;
}

}  // namespace

ActivityResult RunWebActivity(const ActivityCall& call) { return Flattened(CallWeb(call)); }
ActivityResult RunWebHook(const ActivityCall& call) { return Flattened(CallHook(call)); }
ActivityResult RunAzureFunction(const ActivityCall& call) { return Flattened(CallFunction(call)); }

void CheckWebCall(const Json& activity, Checker& checker) {
  const Json& properties = Member(activity, "typeProperties");
  const Json& url = Member(properties, "url");
  CheckMethod(properties, checker);
  CheckSecrets(properties, checker);
  if (const std::string name = VaultSecretIn(properties); !name.empty() && !HoldsExpression(url)) {
    checker.UsesSecret(name);
  } else if (const std::string origin = WrittenOrigin(url); !origin.empty()) {
    checker.UsesUrl(origin + "/");
  } else if (!HoldsExpression(url)) {
    checker.Invalid("typeProperties.url", "must start with https:// or http://");
  }
  if (const Status status = CheckNothingAttached(properties); !status.ok()) {
    checker.Unsupported("typeProperties", status.message());
  }
  const Json& authentication = Member(properties, "authentication");
  if (const Status status = SignInOf(authentication).status();
      !status.ok() && !HoldsExpression(Member(authentication, "type"))) {
    checker.Unsupported("typeProperties.authentication", status.message());
  }
  if (AsBool(Member(properties, "disableCertValidation"), false).ValueOr(false)) {
    checker.Warn("typeProperties.disableCertValidation",
                 "the certificate is checked all the same; name its authority in SSL_CERT_FILE");
  }
}

void CheckAzureFunction(const Json& activity, Checker& checker) {
  const Json& properties = Member(activity, "typeProperties");
  CheckMethod(properties, checker);
  CheckSecrets(properties, checker);
  CheckService(Member(activity, "linkedServiceName"), "linkedServiceName", checker);
  if (AsText(Member(properties, "functionName")).empty()) checker.Invalid("typeProperties.functionName", "is missing");
}

}  // namespace towline::adf
