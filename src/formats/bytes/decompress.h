#pragma once

#include "formats/bytes/byte_stream.h"
#include "formats/bytes/compression.h"

namespace towline {

// Takes any number of compressed members, one after another. Fails where the last is cut short. Without a codec it
// returns `input`.
Result<std::unique_ptr<ByteStream>> Decompressed(std::unique_ptr<ByteStream> input, const Compression& compression,
                                                 std::string path);

// For the codecs' own files.
std::unique_ptr<ByteStream> FromBzip2(std::unique_ptr<ByteStream> input, std::string path);
Status DamagedData(std::string_view path, std::string_view codec);
Status TruncatedData(std::string_view path, std::string_view codec);

}  // namespace towline
