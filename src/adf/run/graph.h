// The dependencies among one list of activities, and the rules that follow from them.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "adf/json.h"

namespace towline::adf {

enum class Outcome { kSucceeded, kFailed, kSkipped, kCancelled };

std::string_view NameOf(Outcome outcome);

class ActivityGraph {
 public:
  // By position in the list. Empty until the activity has ended.
  using Outcomes = std::span<const std::optional<Outcome>>;

  // Refuses repeated names, unknown names and conditions, and cycles. Null is an empty list.
  static Result<ActivityGraph> Make(const Json& activities);

  size_t size() const { return needs_.size(); }

  // Whether all that it depends on have ended, and then whether they ended as it asks.
  bool IsDecided(size_t activity, Outcomes outcomes) const;
  bool ShouldRun(size_t activity, Outcomes outcomes) const;

  // The activity that fails the list: a leaf, or what a skipped leaf depends on, that did not succeed.
  std::optional<size_t> Culprit(Outcomes outcomes) const;

 private:
  struct Need {
    size_t activity;
    std::vector<Outcome> accepted;
  };

  std::vector<std::vector<Need>> needs_;
};

}  // namespace towline::adf
