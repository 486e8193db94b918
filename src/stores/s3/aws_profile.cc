#include "stores/s3/aws_profile.h"

#include <aws/auth/credentials.h>
#include <aws/common/string.h>
#include <aws/io/channel_bootstrap.h>
#include <aws/io/event_loop.h>
#include <aws/io/host_resolver.h>
#include <aws/io/tls_channel_handler.h>
#include <aws/sdkutils/aws_profile.h>

#include <cstdlib>
#include <future>
#include <thread>

namespace towline::s3 {
namespace {

using AwsString = std::unique_ptr<aws_string, decltype([](aws_string* text) { aws_string_destroy(text); })>;
using Profiles = std::shared_ptr<aws_profile_collection>;
using Provider = std::shared_ptr<aws_credentials_provider>;

enum class Way { kSingleSignOn, kLogin, kProfile, kSurroundings };

AwsString ToAws(const char* text) { return AwsString(aws_string_new_from_c_str(aws_default_allocator(), text)); }
std::string FromAws(aws_byte_cursor text) { return {text.ptr, text.ptr + text.len}; }

Profiles ReadProfiles(const AwsString& path, aws_profile_source_type type) {
  return {path ? aws_profile_collection_new_from_file(aws_default_allocator(), path.get(), type) : nullptr,
          aws_profile_collection_release};
}

// What the providers need to reach an identity service. It lasts as long as the process.
struct AwsNetwork {
  aws_client_bootstrap* bootstrap = nullptr;
  aws_tls_ctx* tls = nullptr;
  proxy_env_var_settings proxy{.env_var_type = AWS_HPEV_ENABLE};

  AwsNetwork() {
    aws_allocator* allocator = aws_default_allocator();
    aws_auth_library_init(allocator);
    aws_event_loop_group* loops = aws_event_loop_group_new_default(allocator, 1, nullptr);
    const aws_host_resolver_default_options resolving{.max_entries = 4, .el_group = loops};
    const aws_client_bootstrap_options options{.event_loop_group = loops,
                                               .host_resolver = aws_host_resolver_new_default(allocator, &resolving)};
    bootstrap = aws_client_bootstrap_new(allocator, &options);
    aws_tls_ctx_options tls_options;
    aws_tls_ctx_options_init_default_client(&tls_options, allocator);
    if (const char* authorities = std::getenv("AWS_CA_BUNDLE")) {
      aws_tls_ctx_options_override_default_trust_store_from_path(&tls_options, nullptr, authorities);
    }
    tls = aws_tls_client_ctx_new(allocator, &tls_options);
    aws_tls_ctx_options_clean_up(&tls_options);
  }
};

aws_credentials_provider* NewProvider(Way way, const std::string& profile, aws_profile_collection* profiles) {
  static AwsNetwork network;
  aws_allocator* allocator = aws_default_allocator();
  const auto configured = [&]<typename Options>(Options options) {
    options.profile_name_override = aws_byte_cursor_from_c_str(profile.c_str());
    options.bootstrap = network.bootstrap;
    options.tls_ctx = network.tls;
    // A container's or an instance's credentials are not to be had through a proxy.
    if (way != Way::kSurroundings || std::getenv("AWS_WEB_IDENTITY_TOKEN_FILE") != nullptr) {
      options.proxy_ev_settings = &network.proxy;
    }
    return options;
  };
  if (way == Way::kSingleSignOn) {
    const auto options = configured(aws_credentials_provider_sso_options{.config_file_cached = profiles});
    return aws_credentials_provider_new_sso(allocator, &options);
  }
  if (way == Way::kLogin) {
    const auto options = configured(aws_credentials_provider_login_options{.config_file_cached = profiles});
    return aws_credentials_provider_new_login(allocator, &options);
  }
  if (way == Way::kProfile) {
    const auto options = configured(aws_credentials_provider_profile_options{.profile_collection_cached = profiles});
    return aws_credentials_provider_new_profile(allocator, &options);
  }
  const auto options = configured(aws_credentials_provider_chain_default_options{
      .profile_collection_cached = profiles, .skip_environment_credentials_provider = true});
  return aws_credentials_provider_new_chain_default(allocator, &options);
}

void OnCredentials(aws_credentials* credentials, int error, void* user_data) {
  const std::unique_ptr<std::promise<Result<Secret>>> answer(static_cast<std::promise<Result<Secret>>*>(user_data));
  if (credentials == nullptr) return answer->set_value(Failure("{}", aws_error_str(error)));
  Secret secret{.key_id = FromAws(aws_credentials_get_access_key_id(credentials)),
                .key = FromAws(aws_credentials_get_secret_access_key(credentials)),
                .token = FromAws(aws_credentials_get_session_token(credentials))};
  if (const uint64_t expires = aws_credentials_get_expiration_timepoint_seconds(credentials); expires < (1ULL << 33U)) {
    secret.expires = std::chrono::system_clock::from_time_t(static_cast<time_t>(expires));
  }
  answer->set_value(std::move(secret));
}

// A new provider each time, so that no cache of its own hands back what has expired. It gets a thread of its own, which
// may be left behind: a credential process can wait for ever.
Result<Secret> Provide(Way way, const std::string& profile, const Profiles& profiles, RunContext& context) {
  const Provider provider(NewProvider(way, profile, profiles.get()), aws_credentials_provider_release);
  if (provider == nullptr) return Failure("its settings are incomplete");
  auto answer = std::make_unique<std::promise<Result<Secret>>>();
  std::future<Result<Secret>> awaited = answer->get_future();
  std::thread([provider, promise = answer.release()] {
    if (aws_credentials_provider_get_credentials(provider.get(), OnCredentials, promise) != AWS_OP_SUCCESS) {
      OnCredentials(nullptr, aws_last_error(), promise);
    }
  }).detach();
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(2);
  while (awaited.wait_for(std::chrono::milliseconds(100)) != std::future_status::ready) {
    ARROW_RETURN_NOT_OK(context.CheckStop());
    if (std::chrono::steady_clock::now() > deadline) return Failure("timed out after waiting 120 s for them");
  }
  return awaited.get();
}

}  // namespace

bool AwsProfile::Exists() {
  if (profiles_ == nullptr) {
    aws_allocator* allocator = aws_default_allocator();
    const Profiles config = ReadProfiles(AwsString(aws_get_config_file_path(allocator, nullptr)), AWS_PST_CONFIG);
    const Profiles keys =
        ReadProfiles(AwsString(aws_get_credentials_file_path(allocator, nullptr)), AWS_PST_CREDENTIALS);
    profiles_ = {aws_profile_collection_new_from_merge(allocator, config.get(), keys.get()),
                 aws_profile_collection_release};
  }
  return aws_profile_collection_get_profile(profiles_.get(), ToAws(name()).get()) != nullptr;
}

std::string AwsProfile::Property(const char* property) {
  if (!Exists()) return "";
  const aws_profile* profile = aws_profile_collection_get_profile(profiles_.get(), ToAws(name()).get());
  const aws_profile_property* found = aws_profile_get_property(profile, ToAws(property).get());
  return found == nullptr ? "" : aws_string_c_str(aws_profile_property_get_value(found));
}

Result<std::shared_ptr<Credentials>> AwsProfile::FindCredentials(RunContext& context) {
  if (!Exists() && !name_.empty()) return Failure("there is no AWS profile {}; see ~/.aws/config", Excerpt(name_));
  const auto has = [&](const char* property) { return !Property(property).empty(); };
  if (has("aws_access_key_id") && has("aws_secret_access_key") && !has("role_arn")) {
    return Credentials::Fixed(
        {Property("aws_access_key_id"), Property("aws_secret_access_key"), Property("aws_session_token")});
  }
  const Way way = has("role_arn")                                         ? Way::kProfile
                  : has("sso_account_id")                                 ? Way::kSingleSignOn
                  : has("login_session")                                  ? Way::kLogin
                  : has("credential_process") || has("aws_access_key_id") ? Way::kProfile
                                                                          : Way::kSurroundings;
  const std::string profile = name();
  auto fetch = [way, profile, profiles = profiles_, &context, worked = false]() mutable -> Result<Secret> {
    Result<Secret> secret = Provide(way, profile, profiles, context);
    worked = worked || secret.ok();
    if (secret.ok() || FaultOf(secret.status()) == Fault::kStopped) return secret;
    const std::string& cause = secret.status().message();
    if (worked) return MakeError(Fault::kTransient, "cannot renew the AWS credentials: " + cause);
    if (way == Way::kSurroundings) {
      return Failure(
          "found no AWS credentials; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE, or for a "
          "public bucket AWS_NO_SIGN_REQUEST=true");
    }
    return Failure("the AWS profile {} gave no credentials ({}); check it, or sign in again", Excerpt(profile), cause);
  };
  return std::make_shared<Credentials>("profile\n" + profile, std::move(fetch));
}

}  // namespace towline::s3
