#include "adf/run/graph.h"

#include <algorithm>
#include <map>

namespace towline::adf {
namespace {

Result<std::vector<Outcome>> AcceptedBy(const Json& conditions) {
  std::vector<Outcome> accepted;
  for (const Json& condition : conditions) {
    const std::string text = AsText(condition);
    const size_t before = accepted.size();
    for (const Outcome outcome : {Outcome::kSucceeded, Outcome::kFailed, Outcome::kSkipped}) {
      const bool completed = SameName(text, "Completed") && outcome != Outcome::kSkipped;
      if (completed || SameName(text, NameOf(outcome))) accepted.push_back(outcome);
    }
    if (accepted.size() == before) {
      return BadUsage("{} is not a dependency condition; use Succeeded, Failed, Skipped or Completed", Excerpt(text));
    }
  }
  if (accepted.empty()) accepted.push_back(Outcome::kSucceeded);
  return accepted;
}

}  // namespace

std::string_view NameOf(Outcome outcome) {
  constexpr std::string_view kNames[] = {"Succeeded", "Failed", "Skipped", "Cancelled"};
  return kNames[static_cast<size_t>(outcome)];
}

Result<ActivityGraph> ActivityGraph::Make(const Json& activities) {
  if (!activities.is_array() && !activities.is_null()) return BadUsage("activities must be a list");
  const auto name_at = [&](size_t position) { return AsText(Member(activities[position], "name")); };
  std::map<std::string, size_t> positions;
  for (size_t position = 0; position < activities.size(); ++position) {
    if (!positions.emplace(LowerName(name_at(position)), position).second) {
      return BadUsage("two activities are named {}", Excerpt(name_at(position)));
    }
  }

  ActivityGraph graph;
  graph.needs_.resize(activities.size());
  for (size_t position = 0; position < graph.size(); ++position) {
    for (const Json& entry : Member(activities[position], "dependsOn")) {
      const std::string parent = AsText(Member(entry, "activity"));
      const auto found = positions.find(LowerName(parent));
      if (found == positions.end()) {
        return BadUsage("{} depends on {}, which is not beside it", Excerpt(name_at(position)), Excerpt(parent));
      }
      ARROW_ASSIGN_OR_RAISE(auto accepted, At(name_at(position), AcceptedBy(Member(entry, "dependencyConditions"))));
      graph.needs_[position].push_back({found->second, std::move(accepted)});
    }
  }

  std::vector<std::optional<Outcome>> reached(graph.size());
  for (bool moved = true; moved;) {
    moved = false;
    for (size_t position = 0; position < graph.size(); ++position) {
      if (reached[position] || !graph.IsDecided(position, reached)) continue;
      reached[position] = Outcome::kSucceeded;
      moved = true;
    }
  }
  for (size_t position = 0; position < graph.size(); ++position) {
    if (!reached[position]) return BadUsage("the dependencies of {} form a cycle", Excerpt(name_at(position)));
  }
  return graph;
}

bool ActivityGraph::IsDecided(size_t activity, Outcomes outcomes) const {
  return std::ranges::all_of(needs_[activity], [&](const Need& need) { return outcomes[need.activity].has_value(); });
}

bool ActivityGraph::ShouldRun(size_t activity, Outcomes outcomes) const {
  return std::ranges::all_of(needs_[activity], [&](const Need& need) {
    return std::ranges::contains(need.accepted, *outcomes[need.activity]);
  });
}

std::optional<size_t> ActivityGraph::Culprit(Outcomes outcomes) const {
  std::vector<bool> taken(size(), true);
  for (const auto& needs : needs_) {
    for (const Need& need : needs) taken[need.activity] = false;
  }
  std::vector<size_t> judged;
  for (size_t position = 0; position < size(); ++position) {
    if (taken[position]) judged.push_back(position);
  }
  for (size_t next = 0; next < judged.size(); ++next) {
    const size_t position = judged[next];
    if (outcomes[position] == Outcome::kSucceeded) continue;
    if (outcomes[position] != Outcome::kSkipped) return position;
    for (const Need& need : needs_[position]) {
      if (!taken[need.activity]) judged.push_back(need.activity);
      taken[need.activity] = true;
    }
  }
  return std::nullopt;
}

}  // namespace towline::adf
