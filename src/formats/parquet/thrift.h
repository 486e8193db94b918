// The little of Thrift's compact protocol that is needed to step through page headers and footers, which libparquet
// only parses whole.
#pragma once

#include <cstdint>

#include "formats/parquet/bits.h"

namespace towline::parquet_format {

enum class ThriftType : uint8_t {
  kStop,
  kTrue,
  kFalse,
  kByte,
  kInt16,
  kInt32,
  kInt64,
  kDouble,
  kBinary,
  kList,
  kSet,
  kMap,
  kStruct,
  kUuid,
};

// The byte that starts a field whose number is `step` (1 to 15) above the last one's.
constexpr uint8_t ThriftFieldByte(int step, ThriftType type) { return (step << 4) | static_cast<uint8_t>(type); }

// On bytes that are cut short or malformed it gives zeros and no more fields, and failed() says so.
class ThriftReader {
 public:
  struct Field {
    int64_t number = 0;
    ThriftType type = ThriftType::kStop;
  };

  struct List {
    int64_t size = 0;
    ThriftType type = ThriftType::kStop;
  };

  explicit ThriftReader(Bytes bytes) : bytes_(bytes) {}

  // Moves `field`, which starts as {}, to the next of a struct. False at the struct's end.
  bool NextField(Field& field);

  int64_t ReadInteger();
  List ReadList();

  // Passes over a field's value.
  void Skip(ThriftType type) { Skip(type, 0); }

  size_t position() const { return position_; }
  bool failed() const { return failed_; }

 private:
  uint8_t ReadByte();
  uint64_t ReadVarint();
  void SkipBytes(uint64_t count);
  void Skip(ThriftType type, int depth);
  void SkipElement(ThriftType type, int depth);

  Bytes bytes_;
  size_t position_ = 0;
  bool failed_ = false;
};

}  // namespace towline::parquet_format
