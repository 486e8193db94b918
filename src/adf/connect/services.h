// What the activities of one run share: its linked services, its secrets and its budget.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "adf/activity.h"
#include "adf/connect/budget.h"
#include "adf/connect/name_list.h"
#include "core/location.h"

namespace towline::adf {

// A linked service, ready to connect to.
struct Service {
  std::string name;
  std::string type;  // As defined, such as "AzureSqlDatabase". Empty where only the bindings know it.

  // A database, the root of a file store, or the base URL of a web service or function app.
  Location location;
  bool bound = false;  // The bindings gave the location.

  // Its typeProperties, evaluated; null where it is bound. Secrets in it are still references: see Services::Secret.
  Json properties;

  bool is_database() const;
};

// Any thread may call it. The factory and the bindings outlive it.
class Services {
 public:
  Services(const Factory& factory, const Bindings& bindings) : factory_(factory), bindings_(bindings) {}

  const Factory& factory() const { return factory_; }
  const Bindings& bindings() const { return bindings_; }
  Budget& budget() { return budget_; }

  // `reference` is a linkedServiceName as written, with its parameters, which see `scope`.
  Result<Service> Resolve(const Json& reference, const Scope& scope, const std::stop_token& stop);

  // The text of a setting that may be secret: a string, a SecureString or an AzureKeyVaultSecret, already evaluated.
  // Null gives "". Scrub hides it from then on.
  Result<std::string> Secret(const Json& value, const Scope& scope, const std::stop_token& stop);

  // The URL to call: with the longest bound prefix replaced, or as it is under --live. Any other is refused.
  Result<std::string> BindUrl(std::string_view url) const;

  // The path of a file that holds these names, for FileFilter::list_path. It lasts as long as the run.
  Result<std::string> ListOf(const std::vector<std::string>& names);

  // Makes Scrub hide this too.
  void Conceal(std::string_view secret);

  // With "***" for every secret that the run has met.
  std::string Scrub(std::string_view text) const;
  Json ScrubJson(Json value) const;

 private:
  Result<std::string> VaultSecret(const Json& reference, const Scope& scope, const std::stop_token& stop);

  const Factory& factory_;
  const Bindings& bindings_;
  Budget budget_;
  mutable std::mutex mutex_;
  std::set<std::string> concealed_;
  std::map<std::vector<std::string>, NameList> lists_;
  std::mutex vault_mutex_;
  std::map<std::string, std::string> fetched_;  // By the secret's URL.
};

// Reports the service and its secrets as used, and a reference or a type that cannot work. `path` is the reference's.
// Gives the definition, or null where there is none.
const Resource* CheckService(const Json& reference, std::string_view path, Checker& checker);

// Reports every AzureKeyVaultSecret in `value`, at any depth, as used.
void CheckSecrets(const Json& value, Checker& checker);

// Warns where SQL that was written for `service` will meet a database of another kind.
void CheckDialect(const Resource* service, std::string_view path, Checker& checker);

}  // namespace towline::adf
