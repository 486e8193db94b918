#pragma once

#include <memory>
#include <vector>

#include "formats/avro/bytes.h"
#include "formats/avro/schema.h"

namespace towline::avro {

// Gathers the values of one node of a schema into an Arrow column. Throws Damaged.
class Decoder {
 public:
  explicit Decoder(const Node& node);

  void Decode(Cursor& cursor);

  // For a record that is never null, without a call for each row.
  void DecodeRows(Cursor& cursor, int64_t rows);

  // What was decoded since the last call. Text and digits are not yet checked.
  std::shared_ptr<arrow::ArrayData> Finish();

  int64_t length() const { return length_; }

 private:
  enum class Kind { kNothing, kBoolean, kInt, kLong, kCopy, kBytes, kDecimal, kEnum, kItems, kRecord, kMembers };

  void DecodeValue(Cursor& cursor);
  void DecodeItems(Cursor& cursor);
  void DecodeMember(Cursor& cursor, int member);
  void AppendBytes(std::string_view bytes);
  void AppendDecimal(std::string_view big_endian);
  void AppendNull();

  const Node* node_;           // For a union of one type and null, that type's.
  std::vector<int> branches_;  // For a union: each branch's member, or -1 for null.
  Kind kind_ = Kind::kNothing;
  int width_ = 0;
  std::vector<Decoder> children_;
  int64_t length_ = 0;
  std::vector<int64_t> nulls_;
  Bytes values_;
  Bytes offsets_;
};

}  // namespace towline::avro
