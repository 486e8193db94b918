// UTF-8 to the character encoding that the user asked for.
#pragma once

#include <arrow/buffer.h>

#include <memory>
#include <string>
#include <string_view>

#include "core/status.h"

namespace towline {

// Converts runs of whole lines, each of which can then stand anywhere in a file. One thread uses it at a time.
class Recoder {
 public:
  // Fails with kUsage for an unknown name. "utf-8-sig" is UTF-8 after a byte-order mark.
  static Result<Recoder> Open(const std::string& encoding);

  // False for UTF-8.
  bool converts() const { return forth_ != nullptr; }

  // What the file starts with. Often empty.
  const std::string& byte_order_mark() const { return byte_order_mark_; }

  // Fails, and sets `misfit` to it, at a character that would not read back as itself.
  Result<std::shared_ptr<arrow::Buffer>> Convert(std::shared_ptr<arrow::Buffer> lines, std::string& misfit);

 private:
  struct Close {
    void operator()(void* converter) const;
  };
  using Converter = std::unique_ptr<void, Close>;

  std::string encoding_;
  std::string byte_order_mark_;
  Converter forth_;
  Converter back_;
};

}  // namespace towline
