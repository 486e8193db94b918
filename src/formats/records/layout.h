#pragma once

#include <vector>

#include "formats/records/keys.h"
#include "formats/records/tree.h"
#include "types/parse.h"

namespace towline::records {

// How the values at one place in the rows become a column. A row itself is a kStruct.
struct Layout {
  enum class Form {
    kParsed,  // Scalars of `kinds`, parsed as `type`.
    kJson,    // Any value, as JSON.
    kCast,    // A scalar's text or a nested value's JSON, cast to `type`.
    kStruct,
    kList,
  };

  Form form = Form::kParsed;
  Type type;
  Kinds kinds = 0;
  ParseRules rules{.guessed = true};  // What does not fit a guess is Fault::kWidened.
  bool skips_others = false;          // Of a kStruct: keys that it lacks are not wanted.
  Keys keys;
  std::vector<Layout> children;  // One for each key, or the items of a list.
};

}  // namespace towline::records
