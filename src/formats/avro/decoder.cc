#include "formats/avro/decoder.h"

#include <arrow/util/bit_util.h>
#include <arrow/util/bitmap_builders.h>

#include <limits>

namespace towline::avro {
namespace {

// Nulls and empty records take no bytes, so a count of them cannot be held against the block's size.
constexpr int64_t kMostItemsWithoutBytes = 1 << 20;

const Node& TextNode() {
  static const Node node{Wire::kBytes, arrow::utf8()};
  return node;
}

int32_t AsOffset(int64_t size) {
  if (size > std::numeric_limits<int32_t>::max()) throw Damaged("a value is larger than 2 GB");
  return static_cast<int32_t>(size);
}

}  // namespace

Decoder::Decoder(const Node& node) : node_(&node) {
  if (node.wire == Wire::kUnion) {
    std::vector<const Node*> members;
    for (const auto& child : node.children) {
      branches_.push_back(child->wire == Wire::kNull ? -1 : static_cast<int>(members.size()));
      if (child->wire != Wire::kNull) members.push_back(child.get());
    }
    if (members.size() != 1) {
      kind_ = members.empty() ? Kind::kNothing : Kind::kMembers;
      for (const Node* member : members) children_.emplace_back(*member);
      return;
    }
    node_ = members.front();
  }
  const arrow::DataType& type = *node_->type;
  width_ = IsUuid(type) ? node_->fixed_bytes : std::max(0, type.byte_width());
  switch (node_->wire) {
    case Wire::kNull:
      break;
    case Wire::kUnion:
      throw Damaged("a union holds a union");
    case Wire::kBoolean:
      kind_ = Kind::kBoolean;
      width_ = 1;
      break;
    case Wire::kInt:
      kind_ = Kind::kInt;
      break;
    case Wire::kLong:
      kind_ = Kind::kLong;
      break;
    case Wire::kFloat:
    case Wire::kDouble:
      kind_ = Kind::kCopy;
      break;
    case Wire::kBytes:
    case Wire::kFixed:
      kind_ = arrow::is_decimal(type.id()) ? Kind::kDecimal : Kind::kBytes;
      if (IsUuid(type)) kind_ = Kind::kCopy;
      break;
    case Wire::kEnum:
      kind_ = Kind::kEnum;
      break;
    case Wire::kMap:
      children_.emplace_back(TextNode());
      [[fallthrough]];
    case Wire::kArray:
      kind_ = Kind::kItems;
      break;
    case Wire::kRecord:
      kind_ = Kind::kRecord;
      break;
  }
  for (const auto& child : node_->children) children_.emplace_back(*child);
  offsets_.Put<int32_t>(0);
}

[[gnu::always_inline]] inline void Decoder::DecodeValue(Cursor& cursor) {
  switch (kind_) {
    case Kind::kBoolean: {
      const char value = cursor.Take(1).front();
      if (static_cast<uint8_t>(value) > 1) throw Damaged("a boolean is neither 0 nor 1");
      *values_.Extend(1) = value;
      break;
    }
    case Kind::kInt: {
      const int64_t value = cursor.Long();
      if (!std::in_range<int32_t>(value)) throw Damaged("an int is out of range");
      values_.Put(static_cast<int32_t>(value));
      break;
    }
    case Kind::kLong:
      values_.Put(cursor.Long());
      break;
    case Kind::kCopy:
      values_.Append(cursor.Take(width_));
      break;
    case Kind::kBytes:
      AppendBytes(node_->wire == Wire::kFixed ? cursor.Take(node_->fixed_bytes) : cursor.Bytes());
      break;
    case Kind::kDecimal:
      AppendDecimal(node_->wire == Wire::kFixed ? cursor.Take(node_->fixed_bytes) : cursor.Bytes());
      break;
    case Kind::kEnum: {
      const auto symbol = static_cast<uint64_t>(cursor.Long());
      if (symbol >= node_->symbols.size()) throw Damaged("an enum's number is out of range");
      AppendBytes(node_->symbols[symbol]);
      break;
    }
    case Kind::kItems:
      DecodeItems(cursor);
      break;
    case Kind::kRecord:
      for (Decoder& field : children_) field.Decode(cursor);
      break;
    case Kind::kNothing:
    case Kind::kMembers:
      break;
  }
  ++length_;
}

void Decoder::Decode(Cursor& cursor) {
  if (!branches_.empty()) {
    const auto branch = static_cast<uint64_t>(cursor.Long());
    if (branch >= branches_.size()) throw Damaged("a union's branch is out of range");
    if (branches_[branch] < 0) return AppendNull();
    if (kind_ == Kind::kMembers) DecodeMember(cursor, branches_[branch]);
  }
  DecodeValue(cursor);
}

void Decoder::DecodeRows(Cursor& cursor, int64_t rows) {
  for (int64_t row = 0; row < rows; ++row) {
    for (Decoder& field : children_) field.Decode(cursor);
  }
  length_ += rows;
}

void Decoder::DecodeItems(Cursor& cursor) {
  const int64_t most = children_.back().length_ + cursor.left() + kMostItemsWithoutBytes;
  while (const int64_t count = cursor.ItemCount()) {
    if (count > most - children_.back().length_) throw Damaged("a count is out of range");
    for (int64_t item = 0; item < count; ++item) {
      for (Decoder& part : children_) part.Decode(cursor);
    }
  }
  offsets_.Put(AsOffset(children_.back().length_));
}

void Decoder::DecodeMember(Cursor& cursor, int member) {
  for (int i = 0; i < std::ssize(children_); ++i) {
    if (i == member) {
      children_[i].Decode(cursor);
    } else {
      children_[i].AppendNull();
    }
  }
}

void Decoder::AppendBytes(std::string_view bytes) {
  values_.Append(bytes);
  offsets_.Put(AsOffset(values_.size()));
}

void Decoder::AppendDecimal(std::string_view big_endian) {
  if (big_endian.empty()) big_endian = {"\0", 1};  // How Polars writes zero.
  if (width_ == sizeof(int64_t) && big_endian.size() <= sizeof(int64_t)) {
    uint64_t value = static_cast<int8_t>(big_endian.front()) < 0 ? ~uint64_t{0} : 0;
    for (const char byte : big_endian) value = (value << 8U) | static_cast<uint8_t>(byte);
    return values_.Put(value);
  }
  const char sign = static_cast<int8_t>(big_endian.front()) < 0 ? '\xff' : '\0';
  for (; std::ssize(big_endian) > width_; big_endian.remove_prefix(1)) {
    if (big_endian[0] != sign || ((big_endian[1] ^ sign) & 0x80) != 0) throw Damaged("a decimal has too many digits");
  }
  char* out = values_.Extend(width_);
  std::fill(std::ranges::reverse_copy(big_endian, out).out, out + width_, sign);
}

void Decoder::AppendNull() {
  nulls_.push_back(length_++);
  if (kind_ == Kind::kBytes || kind_ == Kind::kEnum) {
    AppendBytes("");
  } else if (kind_ == Kind::kItems) {
    offsets_.Put(AsOffset(children_.back().length_));
  } else {
    std::fill_n(values_.Extend(width_), width_, '\0');
    for (Decoder& child : children_) child.AppendNull();
  }
}

std::shared_ptr<arrow::ArrayData> Decoder::Finish() {
  const int64_t length = std::exchange(length_, 0);
  auto data =
      arrow::ArrayData::Make(node_->type, length, {nullptr}, kind_ == Kind::kNothing ? length : std::ssize(nulls_));
  if (kind_ != Kind::kNothing && !nulls_.empty()) {
    Bytes validity;
    const int64_t bytes = arrow::bit_util::BytesForBits(length);
    auto* bits = reinterpret_cast<uint8_t*>(validity.Extend(bytes));
    std::fill_n(bits, bytes, 0xFF);
    for (const int64_t position : nulls_) arrow::bit_util::ClearBit(bits, position);
    data->buffers[0] = validity.Take();
  }
  nulls_.clear();
  if (kind_ == Kind::kBytes || kind_ == Kind::kEnum || kind_ == Kind::kItems) {
    data->buffers.push_back(offsets_.Take());
    offsets_.Put<int32_t>(0);
  }
  if (kind_ == Kind::kBoolean) {
    const auto bytes = values_.Take();
    data->buffers.push_back(arrow::internal::BytesToBits(bytes->span_as<uint8_t>()).ValueOrDie());
  } else if (kind_ != Kind::kNothing && kind_ < Kind::kItems) {
    data->buffers.push_back(values_.Take());
  }
  for (Decoder& child : children_) data->child_data.push_back(child.Finish());
  if (node_->wire == Wire::kMap) {
    data->child_data = {arrow::ArrayData::Make(node_->type->field(0)->type(), data->child_data[0]->length, {nullptr},
                                               data->child_data, 0)};
  }
  return data;
}

}  // namespace towline::avro
