#pragma once

#include <string_view>

#include "core/status.h"
#include "formats/records/tree.h"

namespace towline::json {

// A text is a run of values. Each is a record, unless it is an array and arrays are opened: then its items are.
struct Framing {
  bool opens_arrays = false;
  bool starts_in_array = false;  // After an item.
  bool may_end_in_array = false;
};

// `text` has Window::kPadding, and `tree` may point into it. On an error, `position` says where it is.
Status ParseRecords(std::string_view text, const Framing& framing, records::Tree& tree, size_t& position);

}  // namespace towline::json
