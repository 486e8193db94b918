#include "formats/parquet/thrift.h"

namespace towline::parquet_format {

uint8_t ThriftReader::ReadByte() {
  failed_ = failed_ || position_ == bytes_.size();
  return failed_ ? 0 : bytes_[position_++];
}

uint64_t ThriftReader::ReadVarint() {
  uint64_t value = 0;
  for (int shift = 0; shift < 64; shift += 7) {
    const uint8_t byte = ReadByte();
    value |= uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80) return value;
  }
  failed_ = true;
  return 0;
}

void ThriftReader::SkipBytes(uint64_t count) {
  failed_ = failed_ || count > bytes_.size() - position_;
  if (!failed_) position_ += count;
}

int64_t ThriftReader::ReadInteger() {
  const uint64_t zigzag = ReadVarint();
  return static_cast<int64_t>((zigzag >> 1) ^ -(zigzag & 1));
}

bool ThriftReader::NextField(Field& field) {
  const uint8_t byte = ReadByte();
  field.type = static_cast<ThriftType>(byte & 0x0F);
  if (field.type == ThriftType::kStop) return false;
  field.number = byte >= 0x10 ? field.number + (byte >> 4) : static_cast<int16_t>(ReadInteger());
  return !failed_;
}

ThriftReader::List ThriftReader::ReadList() {
  const uint8_t byte = ReadByte();
  const uint64_t size = byte >= 0xF0 ? ReadVarint() : byte >> 4;
  failed_ = failed_ || size > bytes_.size() - position_;
  return {failed_ ? 0 : static_cast<int64_t>(size), static_cast<ThriftType>(byte & 0x0F)};
}

// A boolean field lives in its type, but a boolean element takes a byte.
void ThriftReader::SkipElement(ThriftType type, int depth) {
  Skip(type == ThriftType::kTrue || type == ThriftType::kFalse ? ThriftType::kByte : type, depth);
}

void ThriftReader::Skip(ThriftType type, int depth) {
  constexpr int kMostDepth = 64;
  switch (depth < kMostDepth ? type : ThriftType::kStop) {
    case ThriftType::kTrue:
    case ThriftType::kFalse:
      return;
    case ThriftType::kByte:
      return SkipBytes(1);
    case ThriftType::kInt16:
    case ThriftType::kInt32:
    case ThriftType::kInt64:
      ReadVarint();
      return;
    case ThriftType::kDouble:
      return SkipBytes(8);
    case ThriftType::kUuid:
      return SkipBytes(16);
    case ThriftType::kBinary:
      return SkipBytes(ReadVarint());
    case ThriftType::kList:
    case ThriftType::kSet:
      for (List list = ReadList(); list.size > 0 && !failed_; --list.size) SkipElement(list.type, depth + 1);
      return;
    case ThriftType::kMap: {
      uint64_t size = ReadVarint();
      for (const uint8_t types = size > 0 ? ReadByte() : 0; size > 0 && !failed_; --size) {
        SkipElement(static_cast<ThriftType>(types >> 4), depth + 1);
        SkipElement(static_cast<ThriftType>(types & 0x0F), depth + 1);
      }
      return;
    }
    case ThriftType::kStruct:
      for (Field field; NextField(field);) Skip(field.type, depth + 1);
      return;
    default:
      failed_ = true;
  }
}

}  // namespace towline::parquet_format
