#include "adf/check/control_flow.h"

#include <algorithm>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "adf/run/values.h"

namespace towline::adf {
namespace {

constexpr std::pair<std::string_view, std::string_view> kRequired[] = {{"AppendVariable", "value"},
                                                                       {"AppendVariable", "variableName"},
                                                                       {"ExecutePipeline", "pipeline"},
                                                                       {"Fail", "errorCode"},
                                                                       {"Fail", "message"},
                                                                       {"Filter", "condition"},
                                                                       {"Filter", "items"},
                                                                       {"ForEach", "items"},
                                                                       {"IfCondition", "expression"},
                                                                       {"SetVariable", "variableName"},
                                                                       {"Until", "expression"},
                                                                       {"Wait", "waitTimeInSeconds"}};

std::string PathOf(std::string_view property) { return fmt::format("typeProperties.{}", property); }

// What is written out can be converted now, as the run will convert it.
template <typename T>
void CheckLiteral(const Json& activity, std::string_view group, std::string_view name,
                  Result<T> (*convert)(const Json&, T), Findings& findings) {
  const Json& value = Member(activity, {group, name});
  if (!HoldsExpression(value)) findings.Require(fmt::format("{}.{}", group, name), convert(value, T()).status());
}

void CheckVariable(const Json& properties, bool appends, const Surroundings& around, Findings& findings) {
  const std::string name = AsText(Member(properties, "variableName"));
  if (name.empty() || AsBool(Member(properties, "setSystemVariable"), false).ValueOr(false)) return;
  const Json* declaration = FindMember(Member(findings.pipeline().properties, "variables"), name);
  if (declaration == nullptr) {
    return findings.Invalid(PathOf("variableName"), fmt::format("the pipeline declares no variable {}", Excerpt(name)));
  }
  if (appends) {
    if (SameName(AsText(Member(*declaration, "type")), "Array")) return;
    return findings.Invalid(PathOf("variableName"), fmt::format("{} is no Array, so nothing can be appended", name));
  }
  const Json& value = Member(properties, "value");
  if (!HoldsExpression(value)) findings.Require(PathOf("value"), AsDeclared(value, *declaration).status());
  const bool reads_itself = std::ranges::any_of(
      Inspect(value).ValueOr(std::vector<Reference>()),
      [&](const Reference& read) { return read.accessor == "variables" && SameName(read.argument, name); });
  if (reads_itself) findings.Warn(PathOf("value"), "reads the variable that it sets, which runs here but not in Azure");
  if (around.in_parallel) {
    findings.Warn(PathOf("variableName"),
                  fmt::format("all items of the parallel ForEach share the variable {}; set isSequential", name));
  }
}

void CheckCall(const Json& properties, Findings& findings) {
  const Json& name = Member(properties, {"pipeline", "referenceName"});
  if (HoldsExpression(name)) return findings.Warn(PathOf("pipeline"), "only a run can tell which pipeline this calls");
  if (Member(properties, "pipeline").is_null()) return;
  const Resource* child = findings.Resolve(PathOf("pipeline"), ResourceKind::kPipeline, AsText(name));
  if (child == nullptr) return;
  findings.Calls(PathOf("pipeline"), *child);

  const Json& arguments = Member(properties, "parameters");
  if (!arguments.is_object()) return;
  for (const auto& [key, value] : arguments.items()) {
    const std::string path = PathOf("parameters." + key);
    if (const Json* declaration = FindMember(Member(child->properties, "parameters"), key); declaration == nullptr) {
      findings.Warn(path,
                    fmt::format("{} declares no parameter {}, so the value is not used", child->name, Excerpt(key)));
    } else if (!HoldsExpression(value)) {
      findings.Require(path, At("parameter " + key, AsDeclared(value, *declaration).status()));
    }
  }
}

void CheckSwitch(const Json& properties, Findings& findings) {
  if (Member(properties, "on").is_null() && Member(properties, "expression").is_null()) {
    findings.Invalid(PathOf("on"), "Switch needs on");
  }
  const Json& cases = Member(properties, "cases");
  if (!cases.is_null() && !cases.is_array()) return findings.Invalid(PathOf("cases"), "must be a list");
  std::set<std::string> seen;
  for (const Json& option : cases) {
    const std::string value = AsText(Member(option, "value"));
    if (seen.insert(value).second) continue;
    findings.Warn(PathOf("cases"), fmt::format("the second case {} never runs", Excerpt(value)));
  }
}

}  // namespace

void CheckPolicy(const Json& activity, Findings& findings) {
  CheckLiteral(activity, "policy", "timeout", AsTimespan, findings);
  for (const char* name : {"retry", "retryIntervalInSeconds"})
    CheckLiteral(activity, "policy", name, AsInteger, findings);
  for (const char* name : {"secureInput", "secureOutput"}) CheckLiteral(activity, "policy", name, AsBool, findings);
}

void CheckControlFlow(const Json& activity, const Surroundings& around, Findings& findings) {
  const std::string type = AsText(Member(activity, "type"));
  const Json& properties = Member(activity, "typeProperties");
  for (const auto& [owner, property] : kRequired) {
    if (SameName(owner, type) && Member(properties, property).is_null()) {
      findings.Invalid(PathOf(property), fmt::format("{} needs {}", owner, property));
    }
  }
  CheckLiteral(activity, "typeProperties", "timeout", AsTimespan, findings);
  for (const char* name : {"batchCount", "waitTimeInSeconds"})
    CheckLiteral(activity, "typeProperties", name, AsInteger, findings);
  for (const char* name : {"isSequential", "waitOnCompletion"})
    CheckLiteral(activity, "typeProperties", name, AsBool, findings);
  if (const Json& items = Member(properties, "items");
      !items.is_null() && !items.is_array() && !HoldsExpression(items)) {
    findings.Invalid(PathOf("items"), "must be an array, or an expression that starts with @");
  }

  const bool loops = SameName(type, "ForEach") || SameName(type, "Until");
  const bool branches = SameName(type, "IfCondition") || SameName(type, "Switch");
  if ((loops && around.in_loop) || ((loops || branches) && around.in_branch)) {
    findings.Warn("", fmt::format("{} runs here, but Azure does not allow it within this container", type));
  }
  if (SameName(type, "SetVariable")) CheckVariable(properties, false, around, findings);
  if (SameName(type, "AppendVariable")) CheckVariable(properties, true, around, findings);
  if (SameName(type, "ExecutePipeline")) CheckCall(properties, findings);
  if (SameName(type, "Switch")) CheckSwitch(properties, findings);
}

}  // namespace towline::adf
