// Collects what is found in one pipeline.
#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "adf/activity.h"
#include "adf/check/check.h"

namespace towline::adf {

struct Call {
  const Resource* child;
  Finding place;
};

// Paths are relative to the current activity, or to the pipeline's properties before there is one.
class Findings : public Checker {
 public:
  Findings(const Factory& factory, const Bindings* bindings, const Resource& pipeline)
      : factory_(factory), bindings_(bindings), report_{&pipeline}, activity_path_(pipeline.json_path) {}

  const Factory& factory() const override { return factory_; }
  const Bindings* bindings() const override { return bindings_; }
  const Resource& pipeline() const { return *report_.pipeline; }

  // Of this pipeline alone.
  const PipelineReport& report() const { return report_; }
  const std::vector<Call>& calls() const { return calls_; }

  void MoveTo(std::string activity, std::string json_path);

  void Invalid(std::string_view path, std::string message) override;
  void Unsupported(std::string_view path, std::string message) override;
  void Warn(std::string_view path, std::string message) override;
  void Require(std::string_view path, const Status& status);

  void UsesLinkedService(const Resource& service) override;
  void UsesSecret(std::string name) override;
  void UsesUrl(std::string prefix) override;
  void UsesGlobalParameter(std::string_view path, const std::string& name);
  void UsesCompute(std::string_view type);
  void Calls(std::string_view path, const Resource& child);

  // The resource, or null with a finding.
  const Resource* Resolve(std::string_view path, ResourceKind kind, const std::string& name);

  // The current activity's key in the bindings, and its entry there.
  std::string binding_key() const { return pipeline().name + "/" + activity_; }
  const Json& binding() const;

 private:
  Finding Place(std::string_view path) const;
  void Add(Verdict verdict, std::string_view path, std::string message);
  void Lacks(std::set<std::string>& unbound, std::string_view section, const std::string& name);

  const Factory& factory_;
  const Bindings* bindings_;
  PipelineReport report_;
  std::vector<Call> calls_;
  std::string activity_;
  std::string activity_path_;
};

}  // namespace towline::adf
