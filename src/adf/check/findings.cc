#include "adf/check/findings.h"

#include <algorithm>
#include <utility>

namespace towline::adf {

void Findings::MoveTo(std::string activity, std::string json_path) {
  activity_ = std::move(activity);
  activity_path_ = std::move(json_path);
}

Finding Findings::Place(std::string_view path) const {
  return {.activity = activity_,
          .file = pipeline().file,
          .json_path = path.empty() ? activity_path_ : fmt::format("{}.{}", activity_path_, path)};
}

void Findings::Add(Verdict verdict, std::string_view path, std::string message) {
  Finding finding = Place(path);
  finding.verdict = verdict;
  finding.message = std::move(message);
  report_.verdict = std::max(report_.verdict, verdict);
  const bool repeats = std::ranges::any_of(report_.findings, [&](const Finding& earlier) {
    return earlier.activity == finding.activity && earlier.message == finding.message;
  });
  if (!repeats) report_.findings.push_back(std::move(finding));
}

void Findings::Invalid(std::string_view path, std::string message) { Add(Verdict::kInvalid, path, std::move(message)); }
void Findings::Warn(std::string_view path, std::string message) { Add(Verdict::kRunnable, path, std::move(message)); }

void Findings::Unsupported(std::string_view path, std::string message) {
  Add(Verdict::kUnsupported, path, std::move(message));
}

void Findings::Require(std::string_view path, const Status& status) {
  if (!status.ok()) Invalid(path, status.message());
}

void Findings::Lacks(std::set<std::string>& unbound, std::string_view section, const std::string& name) {
  if (!unbound.insert(name).second || bindings_ == nullptr) return;
  Add(Verdict::kNeedsBinding, "", fmt::format("the bindings lack {} under {}", Excerpt(name), section));
}

void Findings::UsesLinkedService(const Resource& service) {
  if (bindings_ != nullptr && FindMember(bindings_->linked_services, service.name) != nullptr) return;
  Lacks(report_.unbound.linked_services, "linkedServices", service.name);
}

void Findings::UsesSecret(std::string name) {
  if (bindings_ != nullptr && FindMember(bindings_->secrets, name) != nullptr) return;
  Lacks(report_.unbound.secrets, "secrets", name);
}

void Findings::UsesUrl(std::string prefix) {
  if (bindings_ != nullptr) {
    // The rest of the URL may be known only in a run, so a longer entry may cover it too.
    for (const auto& entry : bindings_->urls.items()) {
      const size_t common = std::min(prefix.size(), entry.key().size());
      if (SameName(prefix.substr(0, common), entry.key().substr(0, common))) return;
    }
  }
  Lacks(report_.unbound.urls, "urls", prefix);
}

void Findings::UsesGlobalParameter(std::string_view path, const std::string& name) {
  if (FindMember(factory_.global_parameters, name) != nullptr) return;
  if (bindings_ != nullptr && FindMember(bindings_->global_parameters, name) != nullptr) return;
  if (!report_.unbound.global_parameters.insert(name).second) return;
  Add(Verdict::kNeedsBinding, path,
      fmt::format("the factory gives no value for the global parameter {}; bind it under globalParameters", name));
}

void Findings::UsesCompute(std::string_view type) {
  report_.unbound.activities.insert(binding_key());
  Add(Verdict::kNeedsBinding, "",
      fmt::format("{} runs on Azure compute; bind \"{}\" under activities, to a command or an output", type,
                  binding_key()));
}

void Findings::Calls(std::string_view path, const Resource& child) { calls_.push_back({&child, Place(path)}); }

const Resource* Findings::Resolve(std::string_view path, ResourceKind kind, const std::string& name) {
  const Result<const Resource*> found = factory_.Find(kind, name);
  if (found.ok()) return *found;
  if (factory_.Lookup(kind, name) == nullptr) report_.missing.insert(fmt::format("{} {}", NameOf(kind), name));
  // Templates leave their linked services to whoever installs them, as a binding does.
  if (kind != ResourceKind::kLinkedService) {
    Invalid(path, found.status().message());
  } else if (bindings_ == nullptr) {
    Warn(path, found.status().message() + "; it works only through a binding");
  }
  return nullptr;
}

const Json& Findings::binding() const {
  static const Json kNone;
  return bindings_ != nullptr ? Member(bindings_->activities, binding_key()) : kNone;
}

}  // namespace towline::adf
