#include "stores/s3/s3.h"

#include <arrow/util/string.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "stores/s3/aws_profile.h"
#include "stores/s3/google_account.h"
#include "stores/s3/object_store.h"
#include "stores/steadied.h"

namespace towline {
namespace s3 {
namespace {

using http::FirstVariable;
using http::SettingOr;

Result<bool> Switch(const Location& location, const std::string& name, std::initializer_list<const char*> variables,
                    bool otherwise) {
  const std::string value = arrow::internal::AsciiToLower(SettingOr(location, name, variables));
  if (value.empty()) return otherwise;
  if (value == "true" || value == "yes" || value == "1") return true;
  if (value == "false" || value == "no" || value == "0") return false;
  return BadUsage("the setting {} must be true or false", name);
}

Result<std::optional<Endpoint>> ParseEndpoint(std::string_view text, std::string_view usual_scheme) {
  if (text.empty()) return std::nullopt;
  Endpoint endpoint{.scheme = std::string(usual_scheme)};
  if (const size_t end = text.find("://"); end != std::string_view::npos) {
    endpoint.scheme = arrow::internal::AsciiToLower(text.substr(0, end));
    text.remove_prefix(end + 3);
  }
  while (text.ends_with('/')) text.remove_suffix(1);
  if ((endpoint.scheme != "http" && endpoint.scheme != "https") || !IsPlainLabel(text, "._:[]/") || text[0] == '/') {
    return BadUsage("an endpoint is written https://HOST or http://HOST:PORT, with no user, password or query");
  }
  endpoint.host = arrow::internal::AsciiToLower(text.substr(0, text.find('/')));
  endpoint.path = text.substr(endpoint.host.size());
  if (endpoint.host.ends_with(endpoint.scheme == "http" ? ":80" : ":443"))
    endpoint.host.erase(endpoint.host.rfind(':'));
  return endpoint;
}

// Null where neither the settings nor, unless the settings name `another_way`, the variables hold keys.
Result<std::shared_ptr<Credentials>> GivenKeys(const Location& location, const char* another_way,
                                               const std::string& variable_prefix) {
  const bool in_settings = location.setting("access_key_id") || location.setting("secret_access_key");
  ARROW_ASSIGN_OR_RAISE(const bool anonymous, Switch(location, "anonymous", {}, false));
  if (anonymous) return Credentials::Fixed({});
  if (!in_settings && location.setting(another_way)) return nullptr;
  if (!in_settings) {
    ARROW_ASSIGN_OR_RAISE(const bool unsigned_requests,
                          Switch(location, "anonymous", {(variable_prefix + "NO_SIGN_REQUEST").c_str()}, false));
    if (unsigned_requests) return Credentials::Fixed({});
  }
  const auto part = [&](const std::string& name) {
    const std::string variable = variable_prefix + arrow::internal::AsciiToUpper(name);
    return SettingOr(location, name, {in_settings ? nullptr : variable.c_str()});
  };
  Secret secret{part("access_key_id"), part("secret_access_key"), part("session_token")};
  if (secret.key_id.empty() && secret.key.empty() && !in_settings) return nullptr;
  if (secret.key_id.empty() || secret.key.empty()) return Failure("an access key needs both its id and its secret");
  return Credentials::Fixed(std::move(secret));
}

// `usual` is the endpoint of a URL that has no settings. Another one shows in URLs, which tell whether two keys are the
// same file.
Result<Place> Open(const Location& location, ServiceOptions options, const std::optional<Endpoint>& usual,
                   RunContext& context) {
  const std::string_view scheme = options.dialect->scheme;
  std::string key(location.path());
  const std::string_view bucket = BucketOf(key);
  if (!key.empty() && !IsPlainLabel(bucket, "._*?[]!")) {
    return BadUsage("write {}://BUCKET/KEY; credentials and endpoints go in variables or a named connection", scheme);
  }
  if (IsPlainLabel(key, "._")) key += '/';
  if (!IsPlainLabel(options.region, "_")) return BadUsage("{} is not a region's name", Excerpt(options.region));
  const auto& endpoint = options.endpoint;
  options.url_prefix = !endpoint || endpoint == usual
                           ? fmt::format("{}://", scheme)
                           : fmt::format("{}+{}://{}{}/", scheme, endpoint->scheme, endpoint->host, endpoint->path);
  ARROW_ASSIGN_OR_RAISE(options.path_style, Switch(location, "path_style", {}, endpoint.has_value()));
  ARROW_ASSIGN_OR_RAISE(options.checksums, Switch(location, "checksums", {}, options.checksums));
  return Place{Steadied(MakeObjectStore(std::move(options), context), context), std::move(key)};
}

Result<Place> OpenAmazon(const Location& location, RunContext& context) {
  ARROW_RETURN_NOT_OK(
      http::CheckSettings(location, {"endpoint", "region", "access_key_id", "secret_access_key", "session_token",
                                     "profile", "anonymous", "path_style", "checksums"}));
  AwsProfile profile(SettingOr(location, "profile", {"AWS_PROFILE", "AWS_DEFAULT_PROFILE"}));
  const auto configured = [&](const char* setting, std::initializer_list<const char*> variables, const char* property) {
    if (const std::optional<std::string> value = location.setting(setting)) return *value;
    // A connection's own profile comes before the variables, which may be meant for another account.
    const std::string in_profile = profile.Property(property);
    const std::string in_variable = FirstVariable(variables);
    return in_variable.empty() || (location.setting("profile") && !in_profile.empty()) ? in_profile : in_variable;
  };
  ServiceOptions options{.dialect = &kAmazon,
                         .region = configured("region", {"AWS_REGION", "AWS_DEFAULT_REGION"}, "region")};
  if (options.region.empty()) options.region = "us-east-1";
  options.checksums = !arrow::internal::AsciiEqualsCaseInsensitive(
      configured("checksums", {"AWS_REQUEST_CHECKSUM_CALCULATION"}, "request_checksum_calculation"), "when_required");
  const std::string endpoint = configured("endpoint", {"AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"}, "endpoint_url");
  ARROW_ASSIGN_OR_RAISE(options.endpoint, ParseEndpoint(endpoint, "https"));
  ARROW_ASSIGN_OR_RAISE(options.client, http::MakeClient(location, context, "AWS_CA_BUNDLE"));
  ARROW_ASSIGN_OR_RAISE(options.credentials, GivenKeys(location, "profile", "AWS_"));
  if (options.credentials == nullptr) {
    ARROW_ASSIGN_OR_RAISE(options.credentials, profile.FindCredentials(context));
  }
  std::string usual = FirstVariable({"AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"});
  if (usual.empty()) usual = AwsProfile(FirstVariable({"AWS_PROFILE", "AWS_DEFAULT_PROFILE"})).Property("endpoint_url");
  return Open(location, std::move(options), ParseEndpoint(usual, "https").ValueOr(std::nullopt), context);
}

// Empty where gcloud has not written one.
std::string GcloudCredentialsPath() {
  std::string folder = FirstVariable({"CLOUDSDK_CONFIG"});
  if (folder.empty()) folder = FirstVariable({"HOME"}) + "/.config/gcloud";
  const std::string path = folder + "/application_default_credentials.json";
  std::error_code ignored;
  return std::filesystem::exists(path, ignored) ? path : "";
}

Result<Place> OpenGoogle(const Location& location, RunContext& context) {
  ARROW_RETURN_NOT_OK(http::CheckSettings(location, {"endpoint", "credentials_file", "access_key_id",
                                                     "secret_access_key", "project", "anonymous", "checksums"}));
  ARROW_ASSIGN_OR_RAISE(const auto emulator, ParseEndpoint(FirstVariable({"STORAGE_EMULATOR_HOST"}), "http"));
  const Endpoint usual = emulator.value_or(Endpoint{"https", "storage.googleapis.com"});
  ServiceOptions options{
      .dialect = &kGoogle, .region = "auto", .project = SettingOr(location, "project", {"GOOGLE_CLOUD_PROJECT"})};
  ARROW_ASSIGN_OR_RAISE(options.endpoint, ParseEndpoint(location.setting("endpoint").value_or(""), "https"));
  const bool emulated = emulator && !options.endpoint;
  if (!options.endpoint) options.endpoint = usual;
  ARROW_ASSIGN_OR_RAISE(options.client, http::MakeClient(location, context));
  ARROW_ASSIGN_OR_RAISE(options.credentials, GivenKeys(location, "credentials_file", "GS_"));
  if (options.credentials == nullptr) {
    std::string path = SettingOr(location, "credentials_file", {"GOOGLE_APPLICATION_CREDENTIALS"});
    if (path.empty()) path = GcloudCredentialsPath();
    if (path.empty() && !emulated) {
      return Failure(
          "found no Google credentials; set GOOGLE_APPLICATION_CREDENTIALS, run `gcloud auth application-default "
          "login`, or for a public bucket set GS_NO_SIGN_REQUEST=true");
    }
    GoogleAccount account{.credentials = Credentials::Fixed({})};
    if (!path.empty()) {
      ARROW_ASSIGN_OR_RAISE(account, ReadGoogleAccount(path, options.client));
    }
    options.credentials = std::move(account.credentials);
    if (options.project.empty()) options.project = std::move(account.project);
  }
  return Open(location, std::move(options), usual, context);
}

}  // namespace
}  // namespace s3

Result<Place> OpenS3(const Location& location, RunContext& context) { return s3::OpenAmazon(location, context); }

Result<Place> OpenGoogleStorage(const Location& location, RunContext& context) {
  return s3::OpenGoogle(location, context);
}

}  // namespace towline
