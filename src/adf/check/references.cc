#include "adf/check/references.h"

#include <algorithm>
#include <functional>
#include <initializer_list>
#include <optional>
#include <span>
#include <vector>

#include "adf/nesting.h"

namespace towline::adf {
namespace {

using Visit = std::function<void(const Json& value, const std::string& path)>;

bool IsOneOf(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::any_of(names, [&](std::string_view known) { return SameName(known, name); });
}

void Walk(const Json& value, std::string& path, std::span<const InnerList> left_out, const Visit& visit) {
  if (std::ranges::contains(left_out, &value, &InnerList::activities)) return;
  visit(value, path);
  if (!value.is_structured()) return;
  const size_t own = path.size();
  size_t index = 0;
  for (auto part = value.begin(); part != value.end(); ++part) {
    path += value.is_object() ? "." + part.key() : fmt::format("[{}]", index++);
    Walk(*part, path, left_out, visit);
    path.resize(own);
  }
}

// Visits every value that a run evaluates. Descriptions, for one, are plain text.
void WalkSettings(const Json& definition, const Visit& visit) {
  const std::vector<InnerList> inner = InnerLists(definition);
  for (std::string path : {"typeProperties", "inputs", "outputs", "linkedServiceName", "policy"}) {
    Walk(Member(definition, path), path, inner, visit);
  }
}

void CheckPipelineMember(const std::vector<std::string>& members, const std::string& path, Findings& findings) {
  if (members.empty()) return;
  if (SameName(members[0], "parameters")) {
    if (members.size() > 1 && FindMember(Member(findings.pipeline().properties, "parameters"), members[1]) == nullptr) {
      findings.Invalid(path, fmt::format("the pipeline declares no parameter {}", Excerpt(members[1])));
    }
  } else if (SameName(members[0], "globalParameters")) {
    if (members.size() > 1) findings.UsesGlobalParameter(path, members[1]);
  } else if (!IsOneOf(members[0],
                      {"DataFactory", "GroupId", "Pipeline", "RunId", "TriggeredByPipelineName",
                       "TriggeredByPipelineRunId", "TriggerId", "TriggerName", "TriggerTime", "TriggerType"})) {
    findings.Unsupported(path, fmt::format("pipeline() has no system variable {}", Excerpt(members[0])));
  }
}

void CheckRead(const Reference& read, const Json& activity, const Surroundings& around, const std::string& path,
               Findings& findings) {
  const std::string& name = read.argument;
  if (read.accessor == "pipeline") {
    CheckPipelineMember(read.members, path, findings);
  } else if (read.accessor == "variables") {
    if (!name.empty() && FindMember(Member(findings.pipeline().properties, "variables"), name) == nullptr) {
      findings.Invalid(path, fmt::format("the pipeline declares no variable {}", Excerpt(name)));
    }
  } else if (read.accessor == "activity") {
    if (name.empty() || around.earlier.contains(LowerName(name))) return;
    if (around.all.contains(LowerName(name))) {
      findings.Warn(path, fmt::format("reads {}, which may not have run yet; depend on it", Excerpt(name)));
    } else {
      findings.Invalid(path, fmt::format("the pipeline has no activity {}", Excerpt(name)));
    }
  } else if (read.accessor == "item") {
    const bool filters =
        SameName(AsText(Member(activity, "type")), "Filter") && path.starts_with("typeProperties.condition");
    if (!around.in_for_each && !filters) findings.Invalid(path, "item() has a value only inside a ForEach or a Filter");
  } else {
    findings.Invalid(path,
                     fmt::format("{}() has no value in a pipeline; pass what it gives as a parameter", read.accessor));
  }
}

// The name that `value` refers to, where it is a reference of this type and the name is written out.
std::optional<std::string> Referred(const Json& value, std::string_view type) {
  const Json& name = Member(value, "referenceName");
  if (!name.is_string() || HoldsExpression(name) || !SameName(AsText(Member(value, "type")), type)) return std::nullopt;
  return AsText(name);
}

// `from` is where in the activity the chain of references starts.
void FollowService(const Json& value, const std::string& from, Findings& findings) {
  const std::optional<std::string> name = Referred(value, "LinkedServiceReference");
  const Resource* service = name ? findings.Resolve(from, ResourceKind::kLinkedService, *name) : nullptr;
  if (service == nullptr) return;
  // Under bindings the definition is read only on request.
  const Bindings* bindings = findings.bindings();
  if (bindings != nullptr && !SameName(AsText(Member(bindings->linked_services, *name)), "as-defined")) return;
  const Status syntax = Inspect(Member(service->properties, "typeProperties")).status();
  if (syntax.ok()) return;
  findings.Warn(from, fmt::format("{}: {}; it works only through a binding", service->place(), syntax.message()));
}

void CheckDataset(const Resource& dataset, const std::string& from, Findings& findings) {
  WalkSettings(dataset.properties, [&](const Json& value, const std::string& path) {
    if (!value.is_string()) return FollowService(value, from, findings);
    const Result<std::vector<Reference>> reads = Inspect(value);
    if (!reads.ok()) return findings.Require(from, At(dataset.place() + "." + path, reads.status()));
    for (const Reference& read : *reads) {
      if (read.accessor == "pipeline") CheckPipelineMember(read.members, from, findings);
      if (read.accessor != "dataset" || read.members.empty()) continue;
      if (FindMember(Member(dataset.properties, "parameters"), read.members[0]) != nullptr) continue;
      findings.Invalid(from, fmt::format("{}.{}: the dataset declares no parameter {}", dataset.place(), path,
                                         Excerpt(read.members[0])));
    }
  });
}

}  // namespace

void CheckExpressions(const Json& activity, const Surroundings& around, Findings& findings) {
  WalkSettings(activity, [&](const Json& value, const std::string& path) {
    if (!value.is_string()) return;
    const Result<std::vector<Reference>> reads = Inspect(value);
    if (!reads.ok()) return findings.Require(path, reads.status());
    for (const Reference& read : *reads) CheckRead(read, activity, around, path, findings);
  });
}

void CheckReferences(const Json& activity, Findings& findings) {
  WalkSettings(activity, [&](const Json& value, const std::string& path) {
    FollowService(value, path, findings);
    if (const auto name = Referred(value, "DataFlowReference")) findings.Resolve(path, ResourceKind::kDataFlow, *name);
    if (const auto name = Referred(value, "DatasetReference")) {
      if (const Resource* dataset = findings.Resolve(path, ResourceKind::kDataset, *name))
        CheckDataset(*dataset, path, findings);
    }
  });
}

}  // namespace towline::adf
