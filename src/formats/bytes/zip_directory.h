// The records of a zip archive that is written from start to end. libarchive cannot take data that is deflated already,
// and so could use only one core.
#pragma once

#include <cstdint>
#include <string>

#include "formats/bytes/archive.h"

namespace towline {

// Each call returns the bytes to write at `offset`.
class ZipDirectory {
 public:
  std::string BeginEntry(const ArchiveEntry& entry, int64_t offset);
  std::string EndEntry(uint32_t checksum, int64_t plain_bytes, int64_t offset);
  std::string End(int64_t offset);

 private:
  std::string SharedFields(uint32_t checksum, uint32_t stored_bytes, uint32_t plain_bytes, size_t extra_bytes) const;
  std::string TimeField() const;

  ArchiveEntry entry_;
  int64_t header_offset_ = 0;
  int64_t data_offset_ = 0;
  int64_t entries_ = 0;
  std::string directory_;
};

}  // namespace towline
