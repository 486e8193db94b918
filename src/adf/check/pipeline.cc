#include "adf/check/pipeline.h"

#include <algorithm>
#include <set>
#include <string>

#include "adf/check/control_flow.h"
#include "adf/compute.h"
#include "adf/nesting.h"
#include "adf/run/control.h"
#include "adf/run/graph.h"
#include "adf/run/stand_in.h"
#include "adf/run/values.h"

namespace towline::adf {
namespace {

std::string KeyOf(const Json& activity) { return LowerName(AsText(Member(activity, "name"))); }

void AddNamesWithin(const Json& activity, std::set<std::string>& names) {
  for (const InnerList& list : InnerLists(activity)) {
    ForEachActivity(*list.activities, [&](const Json& inner) { names.insert(KeyOf(inner)); });
  }
}

// Adds all that `activity` waits for in its own list, directly or not.
void AddAncestors(const Json& activity, const Json& list, std::set<std::string>& names) {
  for (const Json& need : Member(activity, "dependsOn")) {
    const std::string name = LowerName(AsText(Member(need, "activity")));
    const auto parent = std::find_if(list.begin(), list.end(), [&](const Json& other) { return KeyOf(other) == name; });
    if (parent == list.end() || !names.insert(name).second) continue;
    AddNamesWithin(*parent, names);
    AddAncestors(*parent, list, names);
  }
}

void CheckList(const Json& list, const std::string& path, const Surroundings& around, Findings& findings);

void CheckContents(const Json& container, const std::string& path, Surroundings within, Findings& findings) {
  const std::string type = AsText(Member(container, "type"));
  if (SameName(type, "ForEach")) {
    within.in_for_each = true;
    within.in_parallel |= !AsBool(Member(container, {"typeProperties", "isSequential"}), false).ValueOr(true) &&
                          AsInteger(Member(container, {"typeProperties", "batchCount"}), 0).ValueOr(1) != 1;
  }
  (SameName(type, "ForEach") || SameName(type, "Until") ? within.in_loop : within.in_branch) = true;
  for (const InnerList& list : InnerLists(container)) {
    findings.MoveTo(AsText(Member(container, "name")), path + "." + list.path);
    CheckList(*list.activities, path + "." + list.path, within, findings);
  }
}

void CheckActivity(const Json& activity, const std::string& path, const Surroundings& around, Findings& findings) {
  findings.MoveTo(AsText(Member(activity, "name")), path);
  if (SameName(AsText(Member(activity, "state")), "Inactive")) return;
  const std::string type = AsText(Member(activity, "type"));
  CheckPolicy(activity, findings);

  // An Until tests its expression after its activities have run.
  Surroundings for_expressions = around;
  if (SameName(type, "Until")) AddNamesWithin(activity, for_expressions.earlier);
  CheckExpressions(activity, for_expressions, findings);

  if (IsStandIn(findings.binding())) return;
  if (FindControlType(type) != nullptr) {
    CheckControlFlow(activity, around, findings);
    return CheckContents(activity, path, around, findings);
  }
  if (IsAzureCompute(type)) return findings.UsesCompute(type);
  if (type.empty()) return findings.Invalid("type", "the activity has no type");

  CheckReferences(activity, findings);
  if (const ActivityType* known = FindActivityType(type); known == nullptr) {
    findings.Unsupported("type", fmt::format("{} activities are not supported; \"{}\" can be bound under activities",
                                             type, findings.binding_key()));
  } else if (known->check != nullptr) {
    known->check(activity, findings);
  }
}

// `findings` stands at the list.
void CheckList(const Json& list, const std::string& path, const Surroundings& around, Findings& findings) {
  findings.Require("", ActivityGraph::Make(list).status());
  if (!list.is_array()) return;
  for (size_t i = 0; i < list.size(); ++i) {
    Surroundings own = around;
    AddAncestors(list[i], list, own.earlier);
    CheckActivity(list[i], fmt::format("{}[{}]", path, i), own, findings);
  }
}

}  // namespace

void CheckPipeline(Findings& findings) {
  const Resource& pipeline = findings.pipeline();
  if (!pipeline.broken.ok()) return findings.Require("", pipeline.broken);
  for (const auto& [name, declaration] : Member(pipeline.properties, "parameters").items()) {
    if (const Status type = AsDeclared(nullptr, declaration).status(); !type.ok()) {
      findings.Require("parameters." + name, At("parameter " + name, type));
    } else if (const Status preset = AsDeclared(Member(declaration, "defaultValue"), declaration).status();
               !preset.ok()) {
      findings.Warn("parameters." + name,
                    fmt::format("the default of {} {}, so each run must give a value", name, preset.message()));
    }
  }
  for (const auto& [name, declaration] : Member(pipeline.properties, "variables").items()) {
    findings.Require("variables." + name, At("variable " + name, InitialValue(declaration).status()));
  }

  const Json& activities = Member(pipeline.properties, "activities");
  const std::string path = pipeline.json_path + ".activities";
  findings.MoveTo("", path);
  if (activities.empty()) findings.Warn("", "the pipeline has no activities");
  std::set<std::string> all;
  ForEachActivity(activities, [&](const Json& activity) { all.insert(KeyOf(activity)); });
  CheckList(activities, path, {all}, findings);
}

}  // namespace towline::adf
