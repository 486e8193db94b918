#include "stores/azure/account.h"

#include <azure/core/http/transport.hpp>
#include <azure/identity/client_secret_credential.hpp>
#include <azure/identity/default_azure_credential.hpp>
#include <azure/identity/managed_identity_credential.hpp>
#include <azure/storage/blobs/blob_sas_builder.hpp>
#include <azure/storage/common/storage_exception.hpp>

namespace towline::azure {
namespace {

namespace core = Azure::Core;
using core::Http::RawResponse;

const core::Context::Key& ExchangeKey() {
  static const core::Context::Key key;
  return key;
}

class HeldBody final : public core::IO::BodyStream {
 public:
  HeldBody(std::string bytes, int64_t length) : bytes_(std::move(bytes)), length_(length) {}
  int64_t Length() const override { return length_; }

 private:
  size_t OnRead(uint8_t* out, size_t most, const core::Context& /*context*/) override {
    const size_t count = bytes_.copy(reinterpret_cast<char*>(out), most, position_);
    position_ += count;
    return count;
  }

  std::string bytes_;
  int64_t length_;
  size_t position_ = 0;
};

class Transport final : public core::Http::HttpTransport {
 public:
  // A request for a token is made in the middle of another, whose buffers are not meant for it.
  Transport(std::shared_ptr<http::Client> client, bool for_tokens)
      : client_(std::move(client)), for_tokens_(for_tokens) {}

  std::unique_ptr<RawResponse> Send(core::Http::Request& asked, const core::Context& context) override {
    Exchange unshared;
    Exchange* outer = &unshared;
    context.TryGetValue(ExchangeKey(), outer);
    Exchange& exchange = for_tokens_ ? unshared : *outer;

    http::Request request{.method = asked.GetMethod().ToString(),
                          .url = asked.GetUrl().GetAbsoluteUrl(),
                          .body = exchange.body,
                          .into = exchange.into,
                          .despite_stop = outer->despite_stop,
                          .slow_answer = exchange.slow_answer};
    for (const auto& [name, value] : asked.GetHeaders()) {
      if (name != "content-length") request.headers.emplace_back(name, value);
    }
    std::vector<uint8_t> body;
    if (request.body.empty()) {
      body = asked.GetBodyStream()->ReadToEnd(context);
      request.body = {reinterpret_cast<const char*>(body.data()), body.size()};
    }
    Result<http::Response> sent = client_->Send(request);
    if (!sent.ok()) {
      outer->trouble = for_tokens_ ? At("signing in", sent.status()) : sent.status();
      throw core::Http::TransportException(sent.status().message());
    }
    exchange.answer = *std::move(sent);
    auto raw = std::make_unique<RawResponse>(1, 1, static_cast<core::Http::HttpStatusCode>(exchange.answer.status), "");
    for (const auto& [name, value] : exchange.answer.headers) raw->SetHeader(name, value);
    const auto length = static_cast<int64_t>(exchange.answer.body.size() + exchange.answer.filled);
    raw->SetBodyStream(std::make_unique<HeldBody>(std::move(exchange.answer.body), length));
    return raw;
  }

 private:
  std::shared_ptr<http::Client> client_;
  bool for_tokens_;
};

template <typename Options>
Options OptionsFor(const std::shared_ptr<http::Client>& client, bool for_tokens) {
  Options options;
  options.Transport.Transport = std::make_shared<Transport>(client, for_tokens);
  options.Retry.MaxRetries = 0;
  return options;
}

std::shared_ptr<core::Credentials::TokenCredential> IdentityOf(const Settings& settings,
                                                               const std::shared_ptr<http::Client>& client) {
  const auto options = OptionsFor<core::Credentials::TokenCredentialOptions>(client, true);
  if (!settings.client_secret.empty()) {
    return std::make_shared<Azure::Identity::ClientSecretCredential>(settings.tenant_id, settings.client_id,
                                                                     settings.client_secret, options);
  }
  if (settings.managed_identity)
    return std::make_shared<Azure::Identity::ManagedIdentityCredential>(settings.client_id, options);
  return std::make_shared<Azure::Identity::DefaultAzureCredential>(options);
}

std::string_view FirstLine(std::string_view text) { return text.substr(0, text.find('\n')); }

}  // namespace

Result<std::string> TokenFor(const Settings& settings, const std::string& scope, RunContext& context) {
  ARROW_ASSIGN_OR_RAISE(const auto client, http::MakeClient({}, context));
  try {
    return IdentityOf(settings, client)->GetToken({.Scopes = {scope}}, core::Context()).Token;
  } catch (const std::exception& error) {
    ARROW_RETURN_NOT_OK(context.CheckStop());
    return Failure("cannot sign in to Azure for {}: {}", scope, FirstLine(error.what()));
  }
}

Result<std::unique_ptr<Account>> Account::Open(Settings given, const Location& location, RunContext& context) {
  ARROW_ASSIGN_OR_RAISE(const auto client, http::MakeClient(location, context));
  std::unique_ptr<Account> account(new Account(std::move(given)));
  const Settings& settings = account->settings_;
  const auto options = OptionsFor<blobs::BlobClientOptions>(client, false);
  try {
    if (!settings.account_key.empty()) {
      account->shared_key_ =
          std::make_shared<Azure::Storage::StorageSharedKeyCredential>(settings.account, settings.account_key);
      account->service_.emplace(settings.endpoint, account->shared_key_, options);
    } else if (!settings.sas.empty() || settings.anonymous) {
      account->service_.emplace(settings.endpoint + (settings.sas.empty() ? "" : "?" + settings.sas), options);
    } else {
      account->identity_ = IdentityOf(settings, client);
      account->service_.emplace(settings.endpoint, account->identity_, options);
    }
  } catch (const std::exception&) {
    return BadUsage("the endpoint or the credentials for {} are not well formed", location.display());
  }
  return account;
}

blobs::BlobContainerClient Account::ContainerOf(std::string_view key) const {
  return service_->GetBlobContainerClient(ContainerName(key));
}

blobs::BlockBlobClient Account::BlobOf(std::string_view key) const {
  return ContainerOf(key).GetBlockBlobClient(BlobName(key));
}

std::string Account::UrlOf(std::string_view key) const {
  return fmt::format("az://{}@{}/{}", ContainerName(key), settings_.account, BlobName(key));
}

Status Account::Call(std::string_view action, std::string_view key, Exchange& exchange,
                     const std::function<void(const core::Context&)>& call) const {
  const auto place = [&] { return fmt::format("cannot {} {}", action, UrlOf(key)); };
  try {
    call(core::Context().WithValue(ExchangeKey(), &exchange));
    return Status::OK();
  } catch (const Azure::Storage::StorageException& error) {
    exchange.code = error.ErrorCode;
    if (exchange.code == "BlobAlreadyExists") return MakeError(Fault::kExists, UrlOf(key) + " exists already");
    // Not its details, which repeat the request and its signature.
    return http::ErrorFor(exchange.answer, fmt::format("{}: {} (HTTP {}) {}", place(), exchange.code,
                                                       exchange.answer.status, FirstLine(error.Message)));
  } catch (const std::exception& error) {
    return At(place(), exchange.trouble.ok() ? Failure("{}", FirstLine(error.what())) : exchange.trouble);
  }
}

Result<std::optional<Account::Grant>> Account::GrantRead(std::string_view key, const Account& reader) const {
  const core::Url own(settings_.endpoint);
  const core::Url other(reader.settings_.endpoint);
  const auto is_azure = [](const core::Url& url) {
    return url.GetScheme() == "https" && url.GetHost().ends_with(".blob.core.windows.net");
  };
  const bool one_service = own.GetHost() == other.GetHost() && own.GetPort() == other.GetPort();
  if (!one_service && !(is_azure(own) && is_azure(other))) return std::nullopt;

  Grant grant{BlobOf(key).GetUrl()};
  Exchange exchange;
  ARROW_RETURN_NOT_OK(Call("share", key, exchange, [&](const core::Context& context) {
    if (shared_key_) {
      Azure::Storage::Sas::BlobSasBuilder sas;
      sas.Protocol = Azure::Storage::Sas::SasProtocol::HttpsAndHttp;
      sas.ExpiresOn = std::chrono::system_clock::now() + std::chrono::hours(1);
      sas.BlobContainerName = ContainerName(key);
      sas.BlobName = BlobName(key);
      sas.Resource = Azure::Storage::Sas::BlobSasResource::Blob;
      sas.SetPermissions(Azure::Storage::Sas::BlobSasPermissions::Read);
      grant.url += sas.GenerateSasToken(*shared_key_);
    } else if (identity_) {
      core::Credentials::TokenRequestContext request;
      request.Scopes = {"https://storage.azure.com/.default"};
      grant.authorization = "Bearer " + identity_->GetToken(request, context).Token;
    }
  }));
  return grant;
}

}  // namespace towline::azure
