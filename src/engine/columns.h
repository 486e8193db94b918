// What --select, --map and --type do to a source's columns.
#pragma once

#include "core/sink.h"
#include "core/source.h"
#include "core/spec.h"
#include "types/reshape.h"

namespace towline {

// The types that the spec and the target ask for, under the source's own column names.
Result<SourceHints> HintsFor(const CopySpec& spec, const SinkTraits& target);

// `select` is what the source has not applied itself.
Result<Reshape> ShapeColumns(const std::shared_ptr<arrow::Schema>& schema, const std::vector<std::string>& select,
                             const CopySpec& spec);

}  // namespace towline
