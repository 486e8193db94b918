// The compression of one block.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "core/status.h"
#include "formats/avro/bytes.h"

namespace towline::avro {

// For one thread. Both calls replace what `out` held.
class BlockCodec {
 public:
  // `name` is as in a file's header.
  static Result<std::unique_ptr<BlockCodec>> Named(std::string_view name, std::optional<int> level = {});

  virtual ~BlockCodec() = default;
  virtual Status Compress(std::string_view plain, Bytes& out) = 0;
  virtual Status Decompress(std::string_view packed, Bytes& out) = 0;
};

}  // namespace towline::avro
