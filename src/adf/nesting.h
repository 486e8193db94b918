// Activities within activities.
#pragma once

#include <string>
#include <vector>

#include "adf/json.h"

namespace towline::adf {

struct InnerList {
  std::string path;  // Relative to the activity: "typeProperties.cases[1].activities".
  const Json* activities;
};

// The lists that a ForEach, Until, IfCondition or Switch holds.
inline std::vector<InnerList> InnerLists(const Json& activity) {
  std::vector<InnerList> lists;
  const Json& properties = Member(activity, "typeProperties");
  if (const Json& cases = Member(properties, "cases"); cases.is_array()) {
    for (size_t i = 0; i < cases.size(); ++i) {
      lists.push_back({fmt::format("typeProperties.cases[{}].activities", i), &Member(cases[i], "activities")});
    }
  }
  for (const char* key : {"activities", "ifTrueActivities", "ifFalseActivities", "defaultActivities"}) {
    if (const Json* list = FindMember(properties, key)) lists.push_back({fmt::format("typeProperties.{}", key), list});
  }
  return lists;
}

// Calls `visit` for each activity of `activities`, at any depth.
template <typename Visit>
void ForEachActivity(const Json& activities, const Visit& visit) {
  if (!activities.is_array()) return;
  for (const Json& activity : activities) {
    visit(activity);
    for (const InnerList& list : InnerLists(activity)) ForEachActivity(*list.activities, visit);
  }
}

}  // namespace towline::adf
