#include "core/source.h"

namespace towline {

Result<std::unique_ptr<BlockStream>> Source::OpenStream(const Split& split) {
  return Failure("{} was planned as a stream, but its source has none", split.range);
}

Status Source::Widen() { return Failure("the types of {} cannot be widened", name()); }

}  // namespace towline
