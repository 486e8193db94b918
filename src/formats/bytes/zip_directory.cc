#include "formats/bytes/zip_directory.h"

#include <simdutf.h>
#include <sys/stat.h>

#include <algorithm>
#include <ctime>

namespace towline {
namespace {

constexpr int64_t kIn64BitField = 0xFFFF'FFFF;
constexpr uint16_t kVersion = 45;
constexpr uint16_t kMadeOnUnix = 3 << 8;

// Each in its own width, least significant byte first.
template <typename... Numbers>
std::string Fields(Numbers... numbers) {
  std::string bytes;
  (bytes.append(reinterpret_cast<const char*>(&numbers), sizeof numbers), ...);
  return bytes;
}

uint16_t U16(int64_t number) { return static_cast<uint16_t>(std::min<int64_t>(number, 0xFFFF)); }
uint32_t U32(int64_t number) { return static_cast<uint32_t>(std::min(number, kIn64BitField)); }

uint32_t DosTime(int64_t modified_ns) {
  const time_t seconds = modified_ns / 1'000'000'000;
  tm fields{};
  localtime_r(&seconds, &fields);
  const uint32_t year = std::clamp(fields.tm_year - 80, 0, 127);
  return year << 25 | (fields.tm_mon + 1) << 21 | fields.tm_mday << 16 | fields.tm_hour << 11 | fields.tm_min << 5 |
         fields.tm_sec / 2;
}

}  // namespace

std::string ZipDirectory::SharedFields(uint32_t checksum, uint32_t stored_bytes, uint32_t plain_bytes,
                                       size_t extra_bytes) const {
  constexpr int kSizesFollowData = 1 << 3;
  constexpr int kUtf8Name = 1 << 11;
  constexpr uint16_t kDeflated = 8;
  const bool utf8 = simdutf::validate_utf8(entry_.name.data(), entry_.name.size());
  return Fields(kVersion, U16(kSizesFollowData | (utf8 ? kUtf8Name : 0)), kDeflated, DosTime(entry_.modified_ns),
                checksum, stored_bytes, plain_bytes, U16(std::ssize(entry_.name)), static_cast<uint16_t>(extra_bytes));
}

// Info-ZIP's, which is in UTC and exact to the second.
std::string ZipDirectory::TimeField() const {
  return "UT" + Fields(U16(5), uint8_t{1}, U32(std::max<int64_t>(entry_.modified_ns / 1'000'000'000, 0)));
}

std::string ZipDirectory::BeginEntry(const ArchiveEntry& entry, int64_t offset) {
  entry_ = entry;
  std::string header = "PK\3\4" + SharedFields(0, 0, 0, TimeField().size()) + entry.name + TimeField();
  header_offset_ = offset;
  data_offset_ = offset + std::ssize(header);
  return header;
}

std::string ZipDirectory::EndEntry(uint32_t checksum, int64_t plain_bytes, int64_t offset) {
  const int64_t stored_bytes = offset - data_offset_;
  std::string large;
  for (const int64_t number : {plain_bytes, stored_bytes, header_offset_}) {
    if (number >= kIn64BitField) large += Fields(number);
  }
  const std::string extra = (large.empty() ? "" : Fields(U16(1), U16(std::ssize(large))) + large) + TimeField();
  const uint32_t mode = entry_.mode | (entry_.name.ends_with('/') ? S_IFDIR : S_IFREG);
  directory_ += "PK\1\2" + Fields(U16(kMadeOnUnix | kVersion)) +
                SharedFields(checksum, U32(stored_bytes), U32(plain_bytes), extra.size()) +
                Fields(U16(0), U16(0), U16(0), mode << 16, U32(header_offset_)) + entry_.name + extra;
  ++entries_;
  const bool wide = std::max(plain_bytes, stored_bytes) >= kIn64BitField;
  return "PK\7\10" + Fields(checksum) +
         (wide ? Fields(stored_bytes, plain_bytes) : Fields(U32(stored_bytes), U32(plain_bytes)));
}

std::string ZipDirectory::End(int64_t offset) {
  std::string end = std::move(directory_);
  const int64_t size = std::ssize(end);
  if (entries_ >= 0xFFFF || std::max(size, offset) >= kIn64BitField) {
    constexpr int64_t kRestOfRecord = 44;
    end += "PK\6\6" + Fields(kRestOfRecord, kVersion, kVersion, U32(0), U32(0), entries_, entries_, size, offset);
    end += "PK\6\7" + Fields(U32(0), offset + size, U32(1));
  }
  return end + "PK\5\6" + Fields(U16(0), U16(0), U16(entries_), U16(entries_), U32(size), U32(offset), U16(0));
}

}  // namespace towline
