// Zip and tar archives.
#pragma once

#include <arrow/io/interfaces.h>

#include <memory>
#include <optional>
#include <string>

#include "formats/bytes/byte_stream.h"
#include "formats/bytes/compression.h"

namespace towline {

enum class ArchiveKind { kNone, kZip, kTar };

// By the name: a.zip, a.tar, a.tgz, a.tar.zst.
ArchiveKind ArchiveKindOf(std::string_view path);

// "a" for all of those.
std::string_view WithoutArchiveExtension(std::string_view path);

// What a tar archive of this name is compressed with. `option` decides where it is given.
Result<Compression> CompressionOfTar(std::string_view path, std::string_view option = "");

struct ArchiveEntry {
  std::string name;  // As stored, so it may lead anywhere. A folder's ends in '/'.
  int64_t bytes = 0;
  int64_t modified_ns = 0;
  uint32_t mode = 0644;
  bool regular = true;  // A file or a folder, not a link or a device.
};

// As a ByteStream it gives the bytes of the latest entry. Its errors do not name the archive.
class ArchiveReader : public ByteStream {
 public:
  // `what` completes "it is damaged, or is not".
  static Result<std::unique_ptr<ArchiveReader>> OpenZip(std::shared_ptr<arrow::io::RandomAccessFile> file,
                                                        std::string what = "a zip archive");
  static Result<std::unique_ptr<ArchiveReader>> OpenTar(std::unique_ptr<ByteStream> bytes);

  virtual Result<std::optional<ArchiveEntry>> Next() = 0;
};

// What is written goes to the latest entry. Closing it closes the stream below.
class ArchiveWriter : public arrow::io::OutputStream {
 public:
  // A tar entry must get exactly its `bytes`. A zip entry need not know them.
  virtual Status BeginEntry(const ArchiveEntry& entry) = 0;
};

Result<std::shared_ptr<ArchiveWriter>> WriteTar(std::shared_ptr<arrow::io::OutputStream> out);

}  // namespace towline
