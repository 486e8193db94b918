#include <arrow/type.h>
#include <arrow/type_traits.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <vector>

#include "formats/parquet/write/bytes_bounds.h"
#include "formats/parquet/write/value_encoder.h"

namespace towline::parquet_format {
namespace {

constexpr int kLengthBytes = 4;

// Byte strings that lie anywhere in one buffer.
struct ByteStrings {
  const uint8_t* data = nullptr;
  const uint8_t* readable_end = nullptr;
  const int32_t* begins = nullptr;
  const int32_t* ends = nullptr;
  int64_t count = 0;

  Bytes operator[](int64_t i) const { return {data + begins[i], data + ends[i]}; }
};

// The start of a value in whole words, filled up with zeros.
constexpr size_t kHeadWords = 3;
constexpr size_t kHeadBytes = kHeadWords * 8;
using Head = std::array<uint64_t, kHeadWords>;

constexpr auto kHeadMasks = [] {
  std::array<Head, kHeadBytes + 1> masks{};
  for (size_t size = 0; size <= kHeadBytes; ++size) {
    for (size_t byte = 0; byte < size; ++byte) masks[size][byte / 8] |= uint64_t{0xFF} << (byte % 8 * 8);
  }
  return masks;
}();

[[gnu::noinline]] Head HeadNearEnd(Bytes value) {
  Head head{};
  std::copy_n(value.begin(), std::min(value.size(), kHeadBytes), reinterpret_cast<uint8_t*>(head.data()));
  return head;
}

// Fills only the first `kWords`.
template <size_t kWords>
[[gnu::always_inline]] inline Head HeadOf(Bytes value, const uint8_t* readable_end) {
  if (readable_end - value.data() < int64_t{kHeadBytes}) [[unlikely]]
    return HeadNearEnd(value);
  const Head& mask = kHeadMasks[std::min(value.size(), kHeadBytes)];
  const auto word = [&](size_t i) { return i < kWords ? LoadAs<uint64_t>(value.data() + (i * 8)) & mask[i] : 0; };
  return {word(0), word(1), word(2)};
}

class BytesDictionary {
 public:
  explicit BytesDictionary(int length_bytes) : length_bytes_(length_bytes) { Clear(); }

  // Short values are hashed and compared as words, with no call and no branch on their length.
  void Add(const ByteStrings& values, uint16_t* out) {
    for (int64_t i = 0; i < values.count;) {
      i = longest_ <= 8 ? FindKnown<1>(values, i, out) : FindKnown<kHeadWords>(values, i, out);
      if (i == values.count) break;
      out[i] = FindOrInsert(values[i], HeadOf<kHeadWords>(values[i], values.readable_end));
      ++i;
    }
  }

  int64_t size() const { return std::ssize(entries_) - 1; }
  Bytes page() const { return page_; }
  Bytes value(uint16_t index) const { return ValueOf(entries_[index + 1]); }
  uint64_t first_word(uint16_t index) const { return entries_[index + 1].head[0]; }

  void Clear() {
    entries_.assign(1, Entry{.size = ~0U});
    page_.clear();
    longest_ = 0;
    Rebuild();
  }

 private:
  struct Entry {
    Head head{};
    uint32_t size = 0;
    uint32_t offset = 0;  // In page_.
  };

  Bytes ValueOf(const Entry& entry) const { return {page_.data() + entry.offset, entry.size}; }

  static size_t HashHead(const Head& head, size_t size) {
    return (((head[0] + size) * 0x9E3779B97F4A7C15) + (head[1] * 0xC2B2AE3D27D4EB4F) + (head[2] * 0x165667B19E3779F9));
  }

  static size_t Hash(Bytes value, const Head& head) {
    return value.size() <= kHeadBytes ? HashHead(head, value.size()) : XXH3_64bits(value.data(), value.size());
  }

  // Stops at the first value that is new, long, or not in its home slot. No entry is longer than `kWords` words, or
  // they are all of the head.
  template <size_t kWords>
  int64_t FindKnown(const ByteStrings& strings, int64_t i, uint16_t* out) const {
    const ByteStrings values = strings;
    const uint16_t* slots = slots_.data();
    const Entry* entries = entries_.data();
    const int shift = shift_;
    for (; i < values.count; ++i) {
      const Bytes value = values[i];
      if (value.size() > kWords * 8 || values.readable_end - value.data() < int64_t{kHeadBytes}) break;
      const Head head = HeadOf<kWords>(value, values.readable_end);
      const uint16_t number = slots[HashHead(head, value.size()) >> shift];
      const Entry& entry = entries[number];
      uint64_t difference = (entry.size ^ value.size()) | (entry.head[0] ^ head[0]);
      if constexpr (kWords > 1) difference |= (entry.head[1] ^ head[1]) | (entry.head[2] ^ head[2]);
      if (difference != 0) break;
      out[i] = number - 1;
    }
    return i;
  }

  uint16_t& SlotOf(Bytes value, const Head& head) {
    for (size_t slot = Hash(value, head) >> shift_;; slot = (slot + 1) & (slots_.size() - 1)) {
      const Entry& entry = entries_[slots_[slot]];
      if (slots_[slot] == 0) return slots_[slot];
      if (entry.size != value.size() || entry.head != head) continue;
      if (value.size() <= kHeadBytes || std::ranges::equal(ValueOf(entry), value)) return slots_[slot];
    }
  }

  uint16_t FindOrInsert(Bytes value, const Head& head) {
    uint16_t& slot = SlotOf(value, head);
    if (slot != 0) return slot - 1;
    slot = static_cast<uint16_t>(entries_.size());
    const auto length = static_cast<uint32_t>(value.size());
    const auto* prefix = reinterpret_cast<const uint8_t*>(&length);
    page_.insert(page_.end(), prefix, prefix + length_bytes_);
    entries_.push_back({head, length, static_cast<uint32_t>(page_.size())});
    page_.insert(page_.end(), value.begin(), value.end());
    longest_ = std::max(longest_, length);
    if (entries_.size() * 4 > slots_.size()) Rebuild();
    return static_cast<uint16_t>(size() - 1);
  }

  void Rebuild() {
    slots_.assign(std::max<size_t>(1024, std::bit_ceil(entries_.size() * 8)), 0);
    shift_ = 64 - std::countr_zero(slots_.size());
    for (size_t i = 1; i < entries_.size(); ++i) {
      SlotOf(ValueOf(entries_[i]), entries_[i].head) = static_cast<uint16_t>(i);
    }
  }

  int length_bytes_;
  std::vector<Entry> entries_;   // The first matches no value, and stands behind every free slot.
  std::vector<uint16_t> slots_;  // Positions in entries_.
  int shift_ = 0;
  uint32_t longest_ = 0;
  std::vector<uint8_t> page_;
};

class BytesEncoder final : public ValueEncoder {
 public:
  // `stored_width` is 0 for values of any length.
  BytesEncoder(BytesBounds::Kind kind, int held_width, int stored_width)
      : kind_(kind),
        held_width_(held_width),
        stored_width_(stored_width),
        length_bytes_(stored_width == 0 ? kLengthBytes : 0),
        bounds_(kind),
        dictionary_(length_bytes_) {}

  int64_t Load(const Step& step) override {
    plain_bytes_ = stored_width_ == 0 ? LoadVariable(step) : LoadFixed(step);
    return plain_bytes_;
  }

  Status WritePlain(arrow::BufferBuilder& page, int64_t /*earlier_values*/) override {
    ARROW_RETURN_NOT_OK(page.Reserve(plain_bytes_ + kShortCopyBytes));
    uint8_t* out = page.mutable_data() + page.length();
    const ByteStrings values = values_;
    const int length_bytes = length_bytes_;
    for (int64_t i = 0; i < values.count; ++i) {
      const Bytes value = values[i];
      bounds_.Add(value, HeadOf<1>(value, values.readable_end)[0]);
      StoreAs(out, static_cast<uint32_t>(value.size()));
      CopyValue(out + length_bytes, value.data(), std::ssize(value), values.readable_end);
      out += length_bytes + value.size();
    }
    page.UnsafeAdvance(plain_bytes_);
    return Status::OK();
  }

  void WriteIndices(uint16_t* out) override { dictionary_.Add(values_, out); }
  int64_t dictionary_entries() const override { return dictionary_.size(); }
  Bytes dictionary_page() const override { return dictionary_.page(); }

  Status WriteEntries(std::span<const uint16_t> indices, arrow::BufferBuilder& page) const override {
    for (const uint16_t index : indices) {
      const Bytes value = dictionary_.value(index);
      ARROW_RETURN_NOT_OK(page.Append(value.data() - length_bytes_, std::ssize(value) + length_bytes_));
    }
    return Status::OK();
  }

  parquet::EncodedStatistics Finish() override {
    for (int64_t i = 0; i < dictionary_.size(); ++i) bounds_.Add(dictionary_.value(i), dictionary_.first_word(i));
    dictionary_.Clear();
    return bounds_.Finish();
  }

 private:
  int64_t LoadVariable(const Step& step) {
    const int32_t* offsets = step.column.GetValues<int32_t>(1, step.offset);
    const auto& buffer = step.column.buffers[2];
    const uint8_t* data = buffer ? buffer->data() : nullptr;
    values_ = {data, data + (buffer ? buffer->size() : 0), offsets, offsets + 1, step.values};
    int64_t bytes = offsets[step.rows] - offsets[0];
    if (step.values < step.rows) {
      offsets_.resize(2 * step.values);
      int32_t* begins = offsets_.data();
      int32_t* ends = begins + step.values;
      values_.begins = begins;
      values_.ends = ends;
      bytes = 0;
      ForEachSetBit(step.present, [&](size_t row) {
        *begins++ = offsets[row];
        *ends++ = offsets[row + 1];
        bytes += offsets[row + 1] - offsets[row];
      });
    }
    return bytes + (step.values * kLengthBytes);
  }

  int64_t LoadFixed(const Step& step) {
    const uint8_t* rows = step.column.buffers[1]->data() + (step.offset * held_width_);
    fixed_.resize((step.values * stored_width_) + kShortCopyBytes);
    uint8_t* out = fixed_.data();
    const auto copy = [&](size_t row) {
      const uint8_t* value = rows + (row * held_width_);
      if (kind_ == BytesBounds::Kind::kDecimal) {
        // Stored decimals have at least 9 bytes. The last word overlaps the one before it.
        for (int done = 0; done < stored_width_; done += 8) {
          const int from = std::min(done, stored_width_ - 8);
          StoreAs(out + stored_width_ - 8 - from, std::byteswap(LoadAs<uint64_t>(value + from)));
        }
      } else {
        std::memcpy(out, value, stored_width_);
      }
      out += stored_width_;
    };
    if (step.values < step.rows) {
      ForEachSetBit(step.present, copy);
    } else {
      for (int64_t row = 0; row < step.rows; ++row) copy(row);
    }
    while (std::ssize(offsets_) <= step.values) offsets_.push_back(std::ssize(offsets_) * stored_width_);
    values_ = {fixed_.data(), std::to_address(fixed_.end()), offsets_.data(), offsets_.data() + 1, step.values};
    return step.values * stored_width_;
  }

  BytesBounds::Kind kind_;
  int held_width_;
  int stored_width_;
  int length_bytes_;
  BytesBounds bounds_;
  BytesDictionary dictionary_;

  ByteStrings values_;
  int64_t plain_bytes_ = 0;
  std::vector<int32_t> offsets_;
  std::vector<uint8_t> fixed_;
};

}  // namespace

std::unique_ptr<ValueEncoder> MakeBytesEncoder(const arrow::DataType& type, const parquet::ColumnDescriptor& column) {
  using Kind = BytesBounds::Kind;
  if (column.physical_type() == parquet::Type::BYTE_ARRAY) {
    return std::make_unique<BytesEncoder>(type.storage_id() == arrow::Type::STRING ? Kind::kText : Kind::kBinary, 0, 0);
  }
  const int width = column.type_length();
  if (arrow::is_decimal(type.id())) return std::make_unique<BytesEncoder>(Kind::kDecimal, type.byte_width(), width);
  return std::make_unique<BytesEncoder>(Kind::kBinary, width, width);
}

}  // namespace towline::parquet_format
