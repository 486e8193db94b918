#include "formats/parquet/footer_parts.h"

#include <algorithm>
#include <array>

#include "formats/parquet/thrift.h"

namespace towline::parquet_format {

std::optional<FooterParts> FooterParts::Split(std::string_view footer) {
  constexpr int kRowsField = 3;
  constexpr int kRowGroupsField = 4;
  FooterParts parts;
  ThriftReader reader(Bytes(reinterpret_cast<const uint8_t*>(footer.data()), footer.size()));
  size_t start = 0;
  const auto take = [&] { return footer.substr(start, reader.position() - start); };
  for (ThriftReader::Field field; reader.NextField(field);) {
    if (field.number == kRowsField && field.type == ThriftType::kInt64) {
      parts.before_rows = take();
      parts.rows = reader.ReadInteger();
      start = reader.position();
    } else if (field.number == kRowGroupsField && field.type == ThriftType::kList && start > 0) {
      parts.before_groups = take();
      for (int64_t left = reader.ReadList().size; left > 0 && !reader.failed(); --left) {
        start = reader.position();
        reader.Skip(ThriftType::kStruct);
        parts.row_groups.push_back(take());
      }
      parts.tail = footer.substr(reader.position());
      return reader.failed() ? std::nullopt : std::optional(std::move(parts));
    } else {
      reader.Skip(field.type);
    }
  }
  return std::nullopt;
}

std::string FooterParts::Head(int64_t total_rows, int64_t groups) const {
  std::string head(before_rows);
  const auto put_varint = [&](uint64_t value) {
    std::array<uint8_t, 10> bytes{};
    head.append(bytes.data(), PutVarint(value, bytes.data()));
  };
  put_varint(static_cast<uint64_t>(total_rows) << 1);
  head += before_groups;
  constexpr int kSizeFollows = 15;
  head += static_cast<char>(ThriftFieldByte(std::min<int64_t>(groups, kSizeFollows), ThriftType::kStruct));
  if (groups >= kSizeFollows) put_varint(groups);
  return head;
}

}  // namespace towline::parquet_format
