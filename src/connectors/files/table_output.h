#pragma once

#include <memory>
#include <optional>

#include "connectors/files/destination.h"
#include "connectors/files/target.h"
#include "core/sink.h"
#include "types/reshape.h"

namespace towline::files {

// What a single file and a folder of part files share: the format, and rows brought into the shape of those that are
// there already.
struct TableOutput {
  TargetSpec spec;  // With its format and codec settled.
  const Format* format = nullptr;
  Compression whole_file;            // What compresses a text file.
  std::optional<Existing> existing;  // When appending to data.
  Reshape reshape;
  std::unique_ptr<Encoding> encoding;
  std::unique_ptr<Destination> destination;

  SinkTraits traits() const;

  // Sets the last three members.
  Status Begin(const std::shared_ptr<arrow::Schema>& schema, RunContext& context);
};

std::unique_ptr<Sink> SingleFileSink(TableOutput output, RunContext& context);
std::unique_ptr<Sink> FolderSink(TableOutput output, RunContext& context);

}  // namespace towline::files
