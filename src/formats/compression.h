#pragma once

#include <arrow/util/compression.h>

#include <optional>
#include <string_view>

#include "core/status.h"

namespace towline {

struct Compression {
  arrow::Compression::type codec = arrow::Compression::UNCOMPRESSED;
  std::optional<int> level;
};

// Takes "CODEC" or "CODEC:LEVEL". "lz4" is the frame format.
Result<Compression> ParseCompression(std::string_view text);

// "gzip" for "a.csv.gz". Empty where the path does not end in a codec's extension.
std::string_view CodecOfPath(std::string_view path);

// ".gz" for gzip. Empty for a codec that does not compress whole files.
std::string_view ExtensionOfCodec(arrow::Compression::type codec);

}  // namespace towline
