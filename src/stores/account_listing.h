#pragma once

#include <functional>

#include "stores/store.h"

namespace towline {

// Store::List for a whole account, which no service lists in one call. The first page holds the buckets or containers.
// In a deep listing, a later page is named "A/B/C/ TOKEN": those that are left, and the place in the first of them.
inline Result<ListPage> ListContainersThenKeys(
    bool deep, const std::string& page, const std::function<Result<std::vector<Entry>>()>& list_containers,
    const std::function<Result<ListPage>(const std::string& container, const std::string& token)>& list_keys) {
  ListPage listed;
  std::string left = page.substr(0, page.find(' '));
  if (page.empty()) {
    ARROW_ASSIGN_OR_RAISE(listed.entries, list_containers());
    for (const Entry& container : listed.entries) left += deep ? container.key : "";
  } else {
    const std::string container = left.substr(0, left.find('/') + 1);
    ARROW_ASSIGN_OR_RAISE(listed, list_keys(container, page.substr(left.size() + 1)));
    if (listed.next_page.empty()) left.erase(0, container.size());
  }
  if (!left.empty()) listed.next_page = left + " " + listed.next_page;
  return listed;
}

}  // namespace towline
