#pragma once

#include <arrow/util/compression.h>

#include <optional>
#include <string_view>

#include "core/status.h"

namespace towline {

struct Compression {
  // What stands around deflate's data, for which Arrow's name is GZIP.
  enum class Wrapper { kGzip, kZlib, kZip };

  arrow::Compression::type codec = arrow::Compression::UNCOMPRESSED;
  Wrapper wrapper = Wrapper::kGzip;
  std::optional<int> level;

  bool compresses() const { return codec != arrow::Compression::UNCOMPRESSED; }
  bool operator==(const Compression&) const = default;
};

// For a format that compresses its own pages. Takes "CODEC" or "CODEC:LEVEL", where LEVEL is a number, "fastest" or
// "optimal". "lz4" is the frame format.
Result<Compression> ParseCompression(std::string_view text);

// For a file that is compressed as a whole: as `option` says, and where that is empty as the path's extension does.
Result<Compression> CompressionOfFile(std::string_view path, std::string_view option = "");

// "gzip" for "a.csv.gz". Empty where the path does not end in a codec's extension.
std::string_view CodecOfPath(std::string_view path);

// "a.csv" for "a.csv.gz".
std::string_view WithoutCodec(std::string_view path);

// ".gz" for gzip. Empty for a codec that does not compress whole files.
std::string_view ExtensionOf(const Compression& compression);

}  // namespace towline
