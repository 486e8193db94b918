#include "stores/s3/google_account.h"

#include <arrow/util/base64.h>
#include <openssl/evp.h>
#include <openssl/pem.h>

#include <algorithm>
#include <fstream>
#include <nlohmann/json.hpp>
#include <sstream>

#include "stores/http/text.h"

namespace towline::s3 {
namespace {

using Json = nlohmann::json;

constexpr std::string_view kStorageScope = "https://www.googleapis.com/auth/devstorage.read_write";

std::string TextField(const Json& object, const char* name) {
  const auto found = object.find(name);
  return found != object.end() && found->is_string() ? found->get<std::string>() : "";
}

std::string Base64ForUrls(std::string_view bytes) {
  std::string text = arrow::util::base64_encode(bytes);
  std::ranges::replace(text, '+', '-');
  std::ranges::replace(text, '/', '_');
  std::erase(text, '=');
  return text;
}

Result<std::string> SignWithRsa(const std::string& pem, std::string_view text) {
  const std::unique_ptr<BIO, decltype(&BIO_free)> input(BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())),
                                                        BIO_free);
  const auto no_password = [](char*, int, int, void*) { return -1; };
  const std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)> key(
      PEM_read_bio_PrivateKey(input.get(), nullptr, no_password, nullptr), EVP_PKEY_free);
  if (key == nullptr) return Failure("its private_key is not a key in PEM form");
  const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> signing(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  size_t size = EVP_PKEY_get_size(key.get());
  std::string signature(size, '\0');
  if (EVP_DigestSignInit(signing.get(), nullptr, EVP_sha256(), nullptr, key.get()) != 1 ||
      EVP_DigestSign(signing.get(), reinterpret_cast<unsigned char*>(signature.data()), &size,
                     reinterpret_cast<const unsigned char*>(text.data()), text.size()) != 1) {
    return Failure("its private_key is not an RSA key");
  }
  return signature.substr(0, size);
}

// The form that is exchanged for a token: RFC 7523 for a service account, and RFC 6749 for a user.
Result<std::string> GrantOf(const Json& account, const std::string& token_url) {
  if (TextField(account, "type") == "authorized_user") {
    std::string form = "grant_type=refresh_token";
    for (const char* name : {"client_id", "client_secret", "refresh_token"}) {
      form += fmt::format("&{}={}", name, http::Escape(TextField(account, name)));
    }
    return form;
  }
  const int64_t now = std::chrono::system_clock::to_time_t(std::chrono::system_clock::now());
  const Json header = {{"alg", "RS256"}, {"typ", "JWT"}, {"kid", TextField(account, "private_key_id")}};
  const Json claims = {{"iss", TextField(account, "client_email")},
                       {"scope", kStorageScope},
                       {"aud", token_url},
                       {"iat", now},
                       {"exp", now + 3600}};
  const std::string token = Base64ForUrls(header.dump()) + "." + Base64ForUrls(claims.dump());
  ARROW_ASSIGN_OR_RAISE(const std::string signature, SignWithRsa(TextField(account, "private_key"), token));
  return fmt::format("grant_type={}&assertion={}.{}", http::Escape("urn:ietf:params:oauth:grant-type:jwt-bearer"),
                     token, Base64ForUrls(signature));
}

Result<Secret> FetchToken(const Json& account, http::Client& client) {
  std::string url = TextField(account, "token_uri");
  if (url.empty()) url = "https://oauth2.googleapis.com/token";
  ARROW_ASSIGN_OR_RAISE(const std::string form, GrantOf(account, url));
  const http::Request request{
      .method = "POST", .url = url, .headers = {{"content-type", "application/x-www-form-urlencoded"}}, .body = form};
  ARROW_ASSIGN_OR_RAISE(const http::Response response, client.Send(request));
  const Json answer = Json::parse(response.body, nullptr, /*allow_exceptions=*/false);
  Secret secret{.token = TextField(answer, "access_token")};
  if (!response.ok() || secret.token.empty()) {
    return http::ErrorFor(response,
                          fmt::format("no token was given (HTTP status {}, {}); renew the key, or sign in again",
                                      response.status, Excerpt(TextField(answer, "error"))));
  }
  const auto lifetime = answer.find("expires_in");
  const int seconds = lifetime != answer.end() && lifetime->is_number() ? lifetime->get<int>() : 3600;
  secret.expires = std::chrono::system_clock::now() + std::chrono::seconds(seconds);
  return secret;
}

}  // namespace

Result<GoogleAccount> ReadGoogleAccount(const std::string& path, std::shared_ptr<http::Client> client) {
  if (path.contains('{')) return BadUsage("Google credentials are named by a file's path, not by the file's contents");
  std::ifstream file(path);
  std::stringstream text;
  if (!(text << file.rdbuf())) return Failure("cannot read Google credentials from {}", path);
  const Json account = Json::parse(text.str(), nullptr, /*allow_exceptions=*/false);
  if (const std::string type = TextField(account, "type"); type != "service_account" && type != "authorized_user") {
    return Failure("{} is not a Google credentials file of type service_account or authorized_user", path);
  }
  auto fetch = [account = text.str(), place = "signing in to Google with " + path, client = std::move(client)] {
    return At(place, FetchToken(Json::parse(account), *client));
  };
  return GoogleAccount{
      .credentials = std::make_shared<Credentials>("file\n" + path, std::move(fetch)),
      .project = TextField(account, account.contains("project_id") ? "project_id" : "quota_project_id")};
}

}  // namespace towline::s3
