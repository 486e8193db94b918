// Paths into a record, as --records, --unroll and --path take them: $.a.b[0]['c d'][*].
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/status.h"
#include "formats/records/tree.h"

namespace towline::records {

struct Step {
  std::optional<std::string> key;  // Unset for a step into an array.
  std::optional<uint32_t> index;   // Unset for [*].

  bool every() const { return !key && !index; }
  bool operator==(const Step&) const = default;
};

using Path = std::vector<Step>;

// The "$." may be left out. In XML, a slash is as good as a dot. Fails with kUsage.
Result<Path> ParsePath(std::string_view text, Dialect dialect);

// The shortest way to write a step to this key.
std::string SpellStep(std::string_view key);

}  // namespace towline::records
