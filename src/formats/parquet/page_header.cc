#include "formats/parquet/page_header.h"

#include <parquet/types.h>

#include <initializer_list>

#include "formats/parquet/thrift.h"

namespace towline::parquet_format {
namespace {

// Field numbers in parquet.thrift.
constexpr int kChecksumField = 4;
constexpr int kDataPageField = 5;
constexpr int kDictionaryPageField = 7;
constexpr int kDataPageV2Field = 8;
constexpr int kCompressedField = 7;  // Of DataPageHeaderV2.

// Stores the field where it is an i32 and `targets`, counted from 1, has a place for it. Else skips it.
void ReadInt32Field(ThriftReader& reader, const ThriftReader::Field& field, std::initializer_list<int32_t*> targets) {
  const bool wanted = field.type == ThriftType::kInt32 && field.number >= 1 && field.number <= std::ssize(targets);
  if (int32_t* target = wanted ? targets.begin()[field.number - 1] : nullptr) {
    *target = static_cast<int32_t>(reader.ReadInteger());
  } else {
    reader.Skip(field.type);
  }
}

void ReadPageDetails(ThriftReader& reader, bool version_2, PageHeader& header) {
  for (ThriftReader::Field field; reader.NextField(field);) {
    if (!version_2) {
      ReadInt32Field(reader, field, {&header.values, &header.encoding, &header.level_encoding});
      continue;
    }
    if (field.number == kCompressedField) header.compressed = field.type == ThriftType::kTrue;
    ReadInt32Field(
        reader, field,
        {&header.values, nullptr, nullptr, &header.encoding, &header.definition_bytes, &header.repetition_bytes});
  }
}

}  // namespace

std::optional<PageHeader> TakePageHeader(Bytes& bytes) {
  PageHeader header;
  ThriftReader reader(bytes);
  for (ThriftReader::Field field; reader.NextField(field);) {
    if (field.number == kChecksumField && field.type == ThriftType::kInt32) {
      header.checksum = static_cast<uint32_t>(reader.ReadInteger());
    } else if (field.type == ThriftType::kStruct &&
               (field.number == kDataPageField || field.number == kDictionaryPageField ||
                field.number == kDataPageV2Field)) {
      ReadPageDetails(reader, field.number == kDataPageV2Field, header);
    } else {
      ReadInt32Field(reader, field, {&header.type, &header.size, &header.stored_size});
    }
  }
  if (reader.failed()) return std::nullopt;
  bytes = bytes.subspan(reader.position());
  return header;
}

uint8_t* PutPageHeader(const PageHeader& header, uint8_t* out) {
  const auto put_fields = [&](std::initializer_list<int32_t> values) {
    for (const int32_t value : values) {
      *out++ = ThriftFieldByte(1, ThriftType::kInt32);
      out = PutVarint(static_cast<uint64_t>(value) << 1, out);
    }
  };
  const bool data = header.type == parquet::PageType::DATA_PAGE;
  put_fields({header.type, header.size, header.stored_size});
  *out++ = ThriftFieldByte((data ? kDataPageField : kDictionaryPageField) - 3, ThriftType::kStruct);
  put_fields({header.values, header.encoding});
  if (data) put_fields({parquet::Encoding::RLE, parquet::Encoding::RLE});
  *out++ = static_cast<uint8_t>(ThriftType::kStop);
  *out++ = static_cast<uint8_t>(ThriftType::kStop);
  return out;
}

}  // namespace towline::parquet_format
