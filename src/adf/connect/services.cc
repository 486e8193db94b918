#include "adf/connect/services.h"

#include <algorithm>
#include <cstdlib>
#include <utility>
#include <vector>

#include "adf/connect/azure_token.h"
#include "adf/connect/definitions.h"
#include "adf/connect/parameters.h"
#include "connectors/registry.h"
#include "stores/connections.h"
#include "stores/http/address.h"
#include "stores/http/client.h"
#include "stores/http/text.h"

namespace towline::adf {
namespace {

// Hiding less would garble ordinary words and numbers, and so give the secret away.
constexpr size_t kLeastSecretBytes = 4;

Result<std::string> FromVariable(const std::string& text) {
  if (!text.starts_with("env:")) return text;
  const char* value = std::getenv(text.c_str() + 4);
  if (value == nullptr) return Failure("the environment variable {} is not set", text.substr(4));
  return value;
}

Result<Location> BoundLocation(const Json& binding, Services& services) {
  ARROW_ASSIGN_OR_RAISE(Location location, ResolveLocation(AsText(binding), std::nullopt));
  if (location.secret_text().contains("://")) services.Conceal(http::AddressOf(location).ValueOr({}).password);
  return location;
}

Result<std::string> FetchSecret(const Service& vault, const std::string& url, const std::stop_token& stop) {
  http::Request request{.url = url + "?api-version=7.4"};
  // This machine's identity goes to no stand-in.
  if (!vault.bound) {
    if (vault.location.scheme() != "https") return Failure("a Key Vault's baseUrl starts with https://");
    std::string_view domain = vault.location.path().substr(0, vault.location.path().find_first_of(":/"));
    domain.remove_prefix(domain.find('.') + 1);
    ARROW_ASSIGN_OR_RAISE(const std::string token, AzureToken(fmt::format("https://{}", domain), {}, stop));
    request.headers.emplace_back("authorization", "Bearer " + token);
  }
  RunContext context(stop);
  ARROW_ASSIGN_OR_RAISE(const auto client, http::MakeClient(vault.location, context));
  ARROW_ASSIGN_OR_RAISE(const http::Response response, At(vault.location.display(), client->Send(request)));
  const Json answer = ParseJson(response.body).ValueOr({});
  if (response.ok() && Member(answer, "value").is_string()) return AsText(Member(answer, "value"));
  return Failure("{} gave no value, with HTTP status {}", vault.location.display(), response.status);
}

// "https://a.example" is no prefix of "https://a.example.org/".
bool IsPrefixOf(std::string_view prefix, std::string_view url) {
  if (url.size() < prefix.size()) return prefix.ends_with('/') && SameName(prefix.substr(0, prefix.size() - 1), url);
  if (!SameName(url.substr(0, prefix.size()), prefix)) return false;
  return url.size() == prefix.size() || std::ranges::count(prefix, '/') > 2 || url[prefix.size()] == '/' ||
         url[prefix.size()] == '?';
}

}  // namespace

bool Service::is_database() const {
  const Result<const Connector*> connector = ConnectorFor(location);
  return connector.ok() && (*connector)->database;
}

Result<Service> Services::Resolve(const Json& reference, const Scope& scope, const std::stop_token& stop) {
  Service service;
  ARROW_ASSIGN_OR_RAISE(service.name, EvaluatedNameIn(reference, scope));
  const Result<const Resource*> resource = factory_.Find(ResourceKind::kLinkedService, service.name);
  if (resource.ok()) service.type = AsText(Member((*resource)->properties, "type"));
  const Json& binding = Member(bindings_.linked_services, service.name);
  service.bound = !binding.is_null() && !SameName(AsText(binding), "as-defined");

  const auto locate = [&]() -> Result<Location> {
    if (service.bound) return BoundLocation(binding, *this);
    if (binding.is_null() && !bindings_.live) {
      return Failure("the bindings do not name it; add it to linkedServices, with a URL, a folder or \"as-defined\"");
    }
    ARROW_RETURN_NOT_OK(resource);
    ARROW_ASSIGN_OR_RAISE(const ParameterScope own, ParameterScope::Make(**resource, reference, scope));
    for (const Json& value : own.secure_values()) Conceal(AsText(value));
    ARROW_ASSIGN_OR_RAISE(service.properties, Evaluate(Member((*resource)->properties, "typeProperties"), own));
    return DefinedLocation(service.type, service.properties,
                           {[&](const Json& value) { return Secret(value, own, stop); },
                            [&](std::string_view secret) { Conceal(secret); }});
  };
  ARROW_ASSIGN_OR_RAISE(service.location, At("linked service " + service.name, locate()));
  return service;
}

Result<std::string> Services::Secret(const Json& value, const Scope& scope, const std::stop_token& stop) {
  std::string text = AsText(value.is_object() ? Member(value, "value") : value);
  if (const Json& name = Member(value, "secretName"); !name.is_null()) {
    ARROW_ASSIGN_OR_RAISE(text, At("secret " + AsText(name), VaultSecret(value, scope, stop)));
  }
  Conceal(text);
  return text;
}

Result<std::string> Services::VaultSecret(const Json& reference, const Scope& scope, const std::stop_token& stop) {
  const std::string name = AsText(Member(reference, "secretName"));
  if (const Json& bound = Member(bindings_.secrets, name); !bound.is_null()) return FromVariable(AsText(bound));
  const Json& store = Member(reference, "store");
  if (!bindings_.live && Member(bindings_.linked_services, AsText(NameIn(store))).is_null()) {
    return Failure("the bindings do not name it; add it to secrets, as \"env:VARIABLE\"");
  }
  // A vault whose own address is a secret would never end.
  const Result<const Resource*> defined = factory_.Find(ResourceKind::kLinkedService, AsText(NameIn(store)));
  if (defined.ok() && JsonText(Member((*defined)->properties, "typeProperties")).contains("\"secretName\"")) {
    return Failure("its store {} is not a Key Vault with a plain baseUrl", (*defined)->name);
  }
  ARROW_ASSIGN_OR_RAISE(const Service vault, Resolve(store, scope, stop));
  std::string url = vault.location.secret_text();
  url += fmt::format("{}secrets/{}", url.ends_with('/') ? "" : "/", http::Escape(name));
  if (const std::string version = AsText(Member(reference, "secretVersion")); !version.empty()) {
    url += "/" + http::Escape(version);
  }
  const std::scoped_lock lock(vault_mutex_);
  if (const auto known = fetched_.find(url); known != fetched_.end()) return known->second;
  ARROW_ASSIGN_OR_RAISE(std::string value, FetchSecret(vault, url, stop));
  return fetched_[url] = std::move(value);
}

Result<std::string> Services::BindUrl(std::string_view url) const {
  std::string prefix;
  for (const auto& bound : bindings_.urls.items()) {
    if (bound.key().size() > prefix.size() && IsPrefixOf(bound.key(), url)) prefix = bound.key();
  }
  if (prefix.empty()) {
    if (bindings_.live) return std::string(url);
    const std::string shown = url.contains("://") ? Location::Parse(url).ValueOr({}).display() : Excerpt(url);
    return Failure("the bindings do not name {}; add its start to urls", Scrub(shown));
  }
  if (SameName(AsText(bindings_.urls.at(prefix)), "as-defined")) return std::string(url);
  ARROW_ASSIGN_OR_RAISE(std::string start, FromVariable(AsText(bindings_.urls.at(prefix))));
  std::string_view rest = url.substr(std::min(prefix.size(), url.size()));
  // What follows must not become a part of the stand-in's host.
  if (prefix.ends_with('/') ? !start.ends_with('/') : std::ranges::count(start, '/') < 3) start += '/';
  if (start.ends_with('/') && !prefix.ends_with('/') && rest.starts_with('/')) rest.remove_prefix(1);
  return start.append(rest);
}

Result<std::string> Services::ListOf(const std::vector<std::string>& names) {
  const std::scoped_lock lock(mutex_);
  if (!lists_.contains(names)) {
    ARROW_ASSIGN_OR_RAISE(NameList list, NameList::Of(names));
    lists_.emplace(names, std::move(list));
  }
  return lists_.at(names).path();
}

void Services::Conceal(std::string_view secret) {
  if (secret.size() < kLeastSecretBytes) return;
  const std::string quoted = JsonText(Json(secret));
  const std::scoped_lock lock(mutex_);
  concealed_.insert({std::string(secret), http::Escape(secret), quoted.substr(1, quoted.size() - 2)});
}

std::string Services::Scrub(std::string_view text) const {
  // Marked first, since secrets may overlap.
  std::vector<bool> hidden;
  {
    const std::scoped_lock lock(mutex_);
    for (const std::string& secret : concealed_) {
      for (size_t at = text.find(secret); at != std::string_view::npos; at = text.find(secret, at + 1)) {
        hidden.resize(text.size());
        std::fill_n(hidden.begin() + static_cast<ptrdiff_t>(at), secret.size(), true);
      }
    }
  }
  if (hidden.empty()) return std::string(text);
  std::string scrubbed;
  for (size_t i = 0; i < text.size(); ++i) {
    if (!hidden[i]) {
      scrubbed += text[i];
    } else if (i == 0 || !hidden[i - 1]) {
      scrubbed += "***";
    }
  }
  return scrubbed;
}

Json Services::ScrubJson(Json value) const {
  if (value.is_string()) return Scrub(value.get_ref<const std::string&>());
  if (value.is_structured()) {
    for (Json& item : value) item = ScrubJson(std::move(item));
  }
  return value;
}

}  // namespace towline::adf
