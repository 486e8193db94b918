#pragma once

#include <cstdint>
#include <optional>

#include "formats/parquet/bits.h"

namespace towline::parquet_format {

struct PageHeader {
  int32_t type = -1;  // A parquet::PageType.
  int32_t size = -1;
  int32_t stored_size = -1;
  std::optional<uint32_t> checksum;
  int32_t values = -1;
  int32_t encoding = -1;  // A parquet::Encoding.

  // Of a version 1 data page.
  int32_t level_encoding = -1;

  // Of a version 2 data page, whose levels are never compressed.
  int32_t definition_bytes = 0;
  int32_t repetition_bytes = 0;
  bool compressed = true;
};

// Takes a header off the front of `bytes`. Empty where they are too few or malformed. Its numbers are not checked.
std::optional<PageHeader> TakePageHeader(Bytes& bytes);

inline constexpr size_t kMostWrittenHeaderBytes = 64;

// For a dictionary page or a version 1 data page with RLE levels, and no checksum. Returns the end of what it wrote.
uint8_t* PutPageHeader(const PageHeader& header, uint8_t* out);

}  // namespace towline::parquet_format
