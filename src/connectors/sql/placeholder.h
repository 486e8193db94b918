// A query that says where each split's condition goes.
#pragma once

#include <string>

#include "core/spec.h"

namespace towline::sql {

inline bool HasPlaceholder(const SourceSpec& spec) {
  return !spec.split.placeholder.empty() && spec.query.contains(spec.split.placeholder);
}

// The spec's query in brackets, with `condition` for every placeholder. An empty one is always true.
std::string QueryWith(const SourceSpec& spec, const std::string& condition);

}  // namespace towline::sql
