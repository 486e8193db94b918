#include "adf/check/check.h"

#include <algorithm>
#include <cctype>
#include <map>
#include <utility>

#include "adf/check/pipeline.h"
#include "adf/nesting.h"
#include "adf/triggers/calendar.h"

namespace towline::adf {
namespace {

// Checks each pipeline once, however many call it.
class CallGraph {
 public:
  CallGraph(const Factory& factory, const Bindings* bindings) : factory_(factory), bindings_(bindings) {}

  const Findings& Own(const Resource& pipeline) {
    const auto [entry, added] = checked_.try_emplace(&pipeline, factory_, bindings_, pipeline);
    if (added) CheckPipeline(entry->second);
    return entry->second;
  }

  // The pipeline itself, then all that it can start. Pipelines may call each other in a ring.
  std::vector<const Findings*> Reachable(const Resource& pipeline) {
    std::vector<const Findings*> reached = {&Own(pipeline)};
    for (size_t i = 0; i < reached.size(); ++i) {
      for (const Call& call : reached[i]->calls()) {
        if (const Findings* child = &Own(*call.child); !std::ranges::contains(reached, child)) reached.push_back(child);
      }
    }
    return reached;
  }

 private:
  const Factory& factory_;
  const Bindings* bindings_;
  std::map<const Resource*, Findings> checked_;
};

PipelineReport ReportOf(const Resource& pipeline, CallGraph& graph) {
  PipelineReport report = graph.Own(pipeline).report();
  for (const Findings* reached : graph.Reachable(pipeline)) {
    report.verdict = std::max(report.verdict, reached->report().verdict);
    report.missing.insert_range(reached->report().missing);
    report.unbound.Add(reached->report().unbound);
  }
  for (const Call& call : graph.Own(pipeline).calls()) {
    const Findings* worst = std::ranges::max(graph.Reachable(*call.child), {},
                                             [](const Findings* reached) { return reached->report().verdict; });
    if (worst->report().verdict == Verdict::kRunnable || &worst->pipeline() == &pipeline) continue;
    Finding& finding = report.findings.emplace_back(call.place);
    finding.verdict = worst->report().verdict;
    finding.message = &worst->pipeline() == call.child
                          ? fmt::format("see the pipeline that it calls, {}", call.child->name)
                          : fmt::format("see {}, which it calls through {}", worst->pipeline().name, call.child->name);
  }
  return report;
}

void CheckTrigger(const Factory& factory, const Resource& trigger, std::vector<std::string>& warnings) {
  const auto check_target = [&](const Json& target) {
    const std::string name = AsText(Member(target, {"pipelineReference", "referenceName"}));
    if (name.empty() || factory.Lookup(ResourceKind::kPipeline, name) != nullptr) return;
    warnings.push_back(fmt::format("{}: the factory has no pipeline {}", trigger.place(), Excerpt(name)));
  };
  const std::string type = AsText(Member(trigger.properties, "type"));
  const Json& timing = Member(trigger.properties, "typeProperties");
  Status status = Inspect(Member(trigger.properties, "pipeline")).status() &
                  Inspect(Member(trigger.properties, "pipelines")).status();
  if (SameName(type, "TumblingWindowTrigger")) status &= Period::Parse(timing).status();
  if (SameName(type, "ScheduleTrigger")) status &= Recurrence::Parse(Member(timing, "recurrence")).status();
  if (!status.ok()) warnings.push_back(At(trigger.place(), status).message());

  check_target(Member(trigger.properties, "pipeline"));
  for (const Json& target : Member(trigger.properties, "pipelines")) check_target(target);
}

// A pipeline's name holds no slash, so the first one divides the key.
bool NamesActivity(const Factory& factory, std::string_view key) {
  const size_t slash = key.find('/');
  const Resource* pipeline = factory.Lookup(ResourceKind::kPipeline, key.substr(0, slash));
  if (pipeline == nullptr) return false;
  bool found = false;
  ForEachActivity(Member(pipeline->properties, "activities"), [&](const Json& activity) {
    found |= SameName(AsText(Member(activity, "name")), key.substr(slash + 1));
  });
  return found;
}

std::string VariableFor(std::string secret) {
  for (char& c : secret) {
    const auto byte = static_cast<unsigned char>(c);
    c = std::isalnum(byte) != 0 ? static_cast<char>(std::toupper(byte)) : '_';
  }
  return secret;
}

}  // namespace

std::string_view NameOf(Verdict verdict) {
  constexpr std::string_view kNames[] = {"runnable", "needs-binding", "unsupported", "invalid"};
  return kNames[std::to_underlying(verdict)];
}

void Unbound::Add(const Unbound& other) {
  linked_services.insert_range(other.linked_services);
  secrets.insert_range(other.secrets);
  urls.insert_range(other.urls);
  global_parameters.insert_range(other.global_parameters);
  activities.insert_range(other.activities);
}

std::vector<PipelineReport> CheckPipelines(const Factory& factory, const Bindings* bindings,
                                           std::span<const Resource* const> pipelines) {
  CallGraph graph(factory, bindings);
  std::vector<PipelineReport> reports;
  for (const Resource* pipeline : pipelines) reports.push_back(ReportOf(*pipeline, graph));
  return reports;
}

std::vector<std::string> CheckRest(const Factory& factory, const Bindings* bindings) {
  std::vector<std::string> warnings;
  for (const Resource& resource : factory.resources) {
    if (resource.kind != ResourceKind::kPipeline && !resource.broken.ok())
      warnings.push_back(resource.broken.message());
    if (resource.kind == ResourceKind::kTrigger) CheckTrigger(factory, resource, warnings);
  }
  if (bindings == nullptr) return warnings;
  for (const auto& entry : bindings->activities.items()) {
    if (NamesActivity(factory, entry.key())) continue;
    warnings.push_back(fmt::format("the bindings name {}, which is no activity of this factory", Excerpt(entry.key())));
  }
  return warnings;
}

namespace {

bool HoldsActivity(const Json& value, std::string_view name) {
  if (!value.is_structured()) return false;
  if (!Member(value, "type").is_null() && SameName(AsText(Member(value, "name")), name)) return true;
  return std::ranges::any_of(value, [&](const Json& inner) { return HoldsActivity(inner, name); });
}

// Under a misspelt key, the real activity would run in place of its stand-in.
Status CheckBoundActivities(const Factory& factory, const Bindings& bindings) {
  for (const auto& entry : bindings.activities.items()) {
    const std::string_view key = entry.key();
    const bool known = std::ranges::any_of(factory.resources, [&](const Resource& resource) {
      return resource.kind == ResourceKind::kPipeline && SameName(resource.name, key.substr(0, key.find('/'))) &&
             (!resource.broken.ok() || HoldsActivity(resource.properties, key.substr(key.find('/') + 1)));
    });
    if (!known) return BadUsage("the bindings name the activity {}, which the factory does not have", Excerpt(key));
  }
  return Status::OK();
}

}  // namespace

Status RefuseUnrunnable(const Factory& factory, const Bindings& bindings, std::string_view pipeline) {
  ARROW_RETURN_NOT_OK(CheckBoundActivities(factory, bindings));
  ARROW_ASSIGN_OR_RAISE(const Resource* root, factory.Find(ResourceKind::kPipeline, pipeline));
  CallGraph graph(factory, bindings.live ? nullptr : &bindings);
  std::string reasons;
  for (const Findings* reached : graph.Reachable(*root)) {
    for (const Finding& finding : reached->report().findings) {
      if (finding.verdict < Verdict::kUnsupported) continue;
      reasons += fmt::format("\n  {}: {}: {}{}{}", finding.file, finding.json_path, finding.activity,
                             finding.activity.empty() ? "" : ": ", finding.message);
    }
  }
  return reasons.empty() ? Status::OK() : BadUsage("pipeline {} cannot run:{}", root->name, reasons);
}

Json StarterBindings(const Unbound& unbound) {
  const auto blanks = [](const std::set<std::string>& names) {
    Json section = Json::object();
    for (const std::string& name : names) section[name] = nullptr;
    return section;
  };
  Json starter;
  starter["linkedServices"] = blanks(unbound.linked_services);
  starter["secrets"] = Json::object();
  for (const std::string& name : unbound.secrets) starter["secrets"][name] = "env:" + VariableFor(name);
  starter["urls"] = blanks(unbound.urls);
  starter["globalParameters"] = blanks(unbound.global_parameters);
  starter["activities"] = blanks(unbound.activities);
  return starter;
}

}  // namespace towline::adf
