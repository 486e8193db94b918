#include "adf/run/frame.h"

#include <algorithm>

#include "adf/run/values.h"

namespace towline::adf {
namespace {

// Hiding a shorter text everywhere would garble the report, and each text slows every message down.
constexpr size_t kLeastConcealedBytes = 6;
constexpr size_t kMostConcealedTexts = 200;

void CollectTexts(const Json& value, std::vector<std::string_view>& texts) {
  if (texts.size() >= kMostConcealedTexts) return;
  if (value.is_string()) {
    const auto& text = value.get_ref<const std::string&>();
    if (text.size() >= kLeastConcealedBytes) texts.push_back(text);
  } else if (value.is_structured()) {
    for (const auto& [name, member] : value.items()) {
      if (name != "ADFWebActivityResponseHeaders") CollectTexts(member, texts);
    }
  }
}

}  // namespace

void RunState::Note(const std::string& path, const std::string& text) const {
  request.listener.note(runner.services().Scrub(fmt::format("{}: {}", path, text)));
}

void RunState::Record(ActivityRecord record) {
  request.listener.ended(record);
  const std::scoped_lock lock(mutex_);
  records_.push_back(std::move(record));
}

void RunState::Conceal(const Json& value) const {
  std::vector<std::string_view> texts;
  CollectTexts(value, texts);
  for (const std::string_view text : texts) runner.services().Conceal(text);
}

void RunState::Detach(std::function<void()> work) {
  const std::scoped_lock lock(mutex_);
  detached_.emplace_back(std::move(work));
}

std::vector<ActivityRecord> RunState::Finish() {
  while (true) {
    std::vector<std::jthread> joined;  // After the lock is given up: they may detach more.
    const std::scoped_lock lock(mutex_);
    if (detached_.empty()) return std::move(records_);
    joined.swap(detached_);
  }
}

Result<std::unique_ptr<PipelineState>> PipelineState::Make(RunState& run, Start start) {
  const Json& properties = start.pipeline->properties;
  ARROW_ASSIGN_OR_RAISE(Json parameters, BindParameters(Member(properties, "parameters"), start.parameters));
  for (const auto& [name, declaration] : Member(properties, "parameters").items()) {
    if (!IsSecure(declaration)) continue;
    start.secret_parameters.push_back(name);
    run.runner.services().Conceal(AsText(parameters[name]));
  }

  const RunRequest& request = run.request;
  const bool child = !start.callers.empty();
  auto system_variables = std::make_shared<const Json>(Json{
      {"DataFactory", run.runner.services().factory().name},
      {"Pipeline", start.pipeline->name},
      {"RunId", start.run_id},
      {"GroupId", start.run_id},
      {"TriggerType", child ? "PipelineActivity" : request.trigger_type},
      {"TriggerId", child ? start.caller_run_id : request.run_id},
      {"TriggerName", child ? start.caller_run_id : request.trigger_name},
      {"TriggerTime", request.trigger_time},
      {"TriggeredByPipelineName", child ? Json(start.callers.back()->name) : Json()},
      {"TriggeredByPipelineRunId", child ? Json(start.caller_run_id) : Json()},
      {"parameters", std::move(parameters)},
      {"globalParameters", run.runner.global_parameters()},
  });

  auto state = std::make_unique<PipelineState>(run, std::move(start));
  state->system_variables_ = std::move(system_variables);
  for (const auto& [name, declaration] : Member(properties, "variables").items()) {
    ARROW_ASSIGN_OR_RAISE(Json value, At("variable " + name, InitialValue(declaration)));
    state->variables_[LowerName(name)].json = std::make_shared<Json>(std::move(value));
  }
  return state;
}

Result<const Json*> PipelineState::Declaration(std::string_view variable) const {
  const Json* declaration = FindMember(Member(start_.pipeline->properties, "variables"), variable);
  if (declaration == nullptr) return BadUsage("pipeline {} declares no variable {}", name(), Excerpt(variable));
  return declaration;
}

Result<Value> PipelineState::Variable(std::string_view variable) const {
  ARROW_RETURN_NOT_OK(Declaration(variable));
  const std::scoped_lock lock(mutex_);
  const Slot& slot = variables_.at(LowerName(variable));
  return Value{slot.json, slot.secret};
}

Status PipelineState::Set(std::string_view variable, Json value, bool secret) {
  ARROW_ASSIGN_OR_RAISE(const Json* declaration, Declaration(variable));
  ARROW_RETURN_NOT_OK(At(fmt::format("variable {}", variable), CheckAssignable(value, *declaration)));
  const std::scoped_lock lock(mutex_);
  variables_[LowerName(variable)] = {std::make_shared<Json>(std::move(value)), secret};
  return Status::OK();
}

Status PipelineState::Append(std::string_view variable, Json value, bool secret) {
  ARROW_RETURN_NOT_OK(Declaration(variable));
  const std::scoped_lock lock(mutex_);
  Slot& slot = variables_[LowerName(variable)];
  if (!slot.json->is_array()) return BadUsage("variable {} holds no array, so nothing can be appended", variable);
  // Copying only while someone reads it keeps a long loop of appends linear.
  if (slot.json.use_count() > 1) slot.json = std::make_shared<Json>(*slot.json);
  std::atomic_thread_fence(std::memory_order_acquire);
  slot.json->push_back(std::move(value));
  slot.secret |= secret;
  return Status::OK();
}

Json PipelineState::ShownVariables() const {
  Json shown = Json::object();
  const std::scoped_lock lock(mutex_);
  for (const auto& declared : Member(start_.pipeline->properties, "variables").items()) {
    const Slot& slot = variables_.at(LowerName(declared.key()));
    shown[declared.key()] = slot.secret ? Json(kHidden) : *slot.json;
  }
  return shown;
}

void PipelineState::SetReturnValue(const Json& values, bool secret) {
  const std::scoped_lock lock(mutex_);
  Json merged = return_value_.json ? *return_value_.json : Json::object();
  if (values.is_object()) merged.update(values);
  return_value_ = {std::make_shared<const Json>(std::move(merged)), secret || return_value_.secret};
}

Value PipelineState::return_value() const {
  const std::scoped_lock lock(mutex_);
  return return_value_;
}

bool PipelineState::Reads(std::string_view activity) const {
  const auto references = Inspect(Member(start_.pipeline->properties, "activities"));
  return !references.ok() || std::ranges::any_of(*references, [&](const Reference& reference) {
    return reference.accessor == "activity" && (reference.argument.empty() || SameName(reference.argument, activity));
  });
}

Result<std::shared_ptr<const Json>> Frame::Access(std::string_view accessor, std::string_view argument) const {
  ARROW_ASSIGN_OR_RAISE(Value value, Find(accessor, argument));
  return std::move(value.json);
}

Result<Value> Frame::Find(std::string_view accessor, std::string_view argument) const {
  if (accessor == "pipeline") return Value{pipeline_.system_variables()};
  if (accessor == "variables") return pipeline_.Variable(argument);
  if (accessor == "item") {
    if (!item_.json) return BadUsage("item() has a value only inside a ForEach or a Filter");
    return item_;
  }
  if (accessor != "activity") return BadUsage("{}() has no value in a pipeline; pass it as a parameter", accessor);
  const std::string name = LowerName(argument);
  for (const Frame* frame = this; frame != nullptr; frame = frame->outer_) {
    const std::scoped_lock lock(frame->mutex_);
    if (const auto found = frame->results_.find(name); found != frame->results_.end()) return found->second;
  }
  return BadUsage("activity {} has not run before this one; depend on it", Excerpt(argument));
}

void Frame::Publish(std::string_view name, Value result) {
  const std::scoped_lock lock(mutex_);
  results_[LowerName(name)] = std::move(result);
}

bool Frame::ReadsSecret(const Json& written) const {
  return std::ranges::any_of(Inspect(written).ValueOr(std::vector<Reference>()), [&](const Reference& reference) {
    const std::vector<std::string>& members = reference.members;
    if (reference.accessor == "pipeline") {
      if (!members.empty() && !SameName(members[0], "parameters")) return false;
      return std::ranges::any_of(pipeline_.start().secret_parameters, [&](const std::string& name) {
        return members.size() < 2 || SameName(members[1], name);
      });
    }
    if (reference.accessor == "activity" && !members.empty() && !SameName(members[0], "output")) return false;
    return Find(reference.accessor, reference.argument).ValueOr(Value{}).secret;
  });
}

}  // namespace towline::adf
