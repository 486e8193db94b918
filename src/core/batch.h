// What travels from a Reader to a Writer.
#pragma once

#include <arrow/record_batch.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <variant>

#include "core/status.h"

namespace towline {

// About this much data, so that a batch stays in the core's cache from read to write. Never empty. A Writer may keep
// it, and must honour its arrays' offsets. Sources deliver only canonical types (types/canonical.h), and only valid
// UTF-8 in text.
using Rows = std::shared_ptr<arrow::RecordBatch>;
inline constexpr int64_t kBatchBytes = 512 << 10;

// Whole rows in a database's own encoding, for a Sink that accepted the Source's WireFormat. Valid during the call.
struct WireRows {
  std::string_view bytes;
  int64_t rows = 0;
};

// A file or a range of one, as only a tree's Sink understands it. Valid during the call.
struct WholeFile {
  std::string_view item;
};

using Batch = std::variant<Rows, WireRows, WholeFile>;

// Takes a batch and carries it to the target on the calling thread. An error from it ends the read, unchanged.
using Emit = std::function<Status(const Batch&)>;

}  // namespace towline
