#pragma once

#include "formats/bytes/archive.h"
#include "formats/bytes/compression.h"

namespace towline {

// Compresses on all cores what is written to it. Tell gives the compressed size, which lags until Flush. Closing it
// closes `out`. Without a codec it returns `out`. `path` is the file's, which names the one entry of a zip archive.
Result<std::shared_ptr<arrow::io::OutputStream>> Compressing(std::shared_ptr<arrow::io::OutputStream> out,
                                                             const Compression& compression, std::string_view path);

std::shared_ptr<ArchiveWriter> WriteZip(std::shared_ptr<arrow::io::OutputStream> out, std::optional<int> level);

// Whether a second compressed file can follow a first, so that readers take them for one.
inline bool CanBeContinued(const Compression& compression) {
  return compression.wrapper == Compression::Wrapper::kGzip;
}

}  // namespace towline
