#include <arrow/type.h>
#include <arrow/util/bit_util.h>
#include <arrow/util/bitmap_ops.h>

#include <algorithm>
#include <optional>
#include <vector>

#include "formats/parquet/kernels.h"
#include "formats/parquet/write/value_encoder.h"

namespace towline::parquet_format {
namespace {

// Numbers by their bits, so that 0.0 and -0.0, and each NaN, stay apart.
template <typename Key>
class NumberDictionary {
 public:
  explicit NumberDictionary(int64_t direct_slots) : direct_slots_(direct_slots) {}

  // All keys so far, these included, are at most `spread` apart. If that is less than the table's size, their low bits
  // alone tell them apart.
  void Add(const void* keys, int64_t count, uint64_t spread, uint16_t* out) {
    const bool direct = spread < direct_slots_;
    if (slots_.empty() || direct != direct_ || (direct && spread >= slots_.size())) {
      direct_ = direct;
      Rebuild(direct ? std::bit_ceil(spread + 1) : HashSlots());
    }
    if (direct_) {
      AddKeys<true>(static_cast<const uint8_t*>(keys), count, out);
    } else {
      AddKeys<false>(static_cast<const uint8_t*>(keys), count, out);
    }
  }

  std::span<const Key> entries() const { return entries_; }

  void Clear() {
    entries_.clear();
    slots_.clear();
  }

 private:
  static constexpr uint16_t kFree = 0xFFFF;

  // A table this empty seldom needs a second probe, which would be a mispredicted branch.
  size_t HashSlots() const { return std::max<size_t>(512, std::bit_ceil(entries_.size() * 8)); }

  template <bool kDirect>
  static size_t Home(Key key, size_t mask) {
    if constexpr (kDirect) return key & mask;
    const uint64_t folded = key ^ (uint64_t{key} >> 32);
    return ((folded * 0x9E3779B97F4A7C15) >> 44) & mask;
  }

  template <bool kDirect>
  void AddKeys(const uint8_t* keys, int64_t count, uint16_t* out) {
    for (int64_t i = 0; i < count; ++i) {
      const uint16_t* slots = slots_.data();
      const Key* entries = entries_.data();
      const size_t mask = slots_.size() - 1;
      for (; i < count; ++i) {
        const auto key = LoadAs<Key>(keys + (i * sizeof(Key)));
        const uint16_t index = slots[Home<kDirect>(key, mask)];
        if (index == kFree || (!kDirect && entries[index] != key)) [[unlikely]] {
          out[i] = FindOrInsert(key);
          break;
        }
        out[i] = index;
      }
    }
  }

  uint16_t& SlotOf(Key key) {
    const size_t mask = slots_.size() - 1;
    size_t slot = direct_ ? Home<true>(key, mask) : Home<false>(key, mask);
    while (slots_[slot] != kFree && entries_[slots_[slot]] != key) slot = (slot + 1) & mask;
    return slots_[slot];
  }

  uint16_t FindOrInsert(Key key) {
    uint16_t& slot = SlotOf(key);
    if (slot != kFree) return slot;
    const auto index = static_cast<uint16_t>(entries_.size());
    slot = index;
    entries_.push_back(key);
    if (!direct_ && entries_.size() * 4 > slots_.size()) Rebuild(HashSlots());
    return index;
  }

  void Rebuild(size_t slots) {
    slots_.assign(slots, kFree);
    for (size_t i = 0; i < entries_.size(); ++i) SlotOf(entries_[i]) = static_cast<uint16_t>(i);
  }

  uint64_t direct_slots_;
  bool direct_ = false;
  std::vector<Key> entries_;
  std::vector<uint16_t> slots_;
};

// Gives a step's values side by side as T, where the column holds them as Held.
template <typename T, typename Held>
std::span<const T> GatherNumbers(const Step& step, std::vector<T>& scratch) {
  const Held* rows = step.column.GetValues<Held>(1, step.offset);
  if constexpr (std::is_same_v<T, Held>) {
    if (step.values == step.rows) return {rows, rows + step.rows};
  }
  if (std::ssize(scratch) < step.values) scratch.resize(step.values);
  T* out = scratch.data();
  if (step.values == step.rows) {
    std::copy_n(rows, step.rows, out);
  } else {
    // NOLINTNEXTLINE(bugprone-signed-char-misuse): an int8 is a number.
    ForEachSetBit(step.present, [&](size_t row) { *out++ = static_cast<T>(rows[row]); });
  }
  return std::span(scratch).first(step.values);
}

template <typename T>
class NumberEncoder final : public ValueEncoder {
 public:
  using Gather = std::span<const T> (*)(const Step&, std::vector<T>&);

  NumberEncoder(Gather gather, int64_t direct_slots) : gather_(gather), dictionary_(direct_slots) {}

  int64_t Load(const Step& step) override {
    values_ = gather_(step, scratch_);
    const Bounds<T> found = FindBounds(values_);
    const Bounds<T> known = bounds_.value_or(found);
    bounds_ = {std::min(known.min, found.min), std::max(known.max, found.max), known.has_nan || found.has_nan};
    return static_cast<int64_t>(values_.size_bytes());
  }

  Status WritePlain(arrow::BufferBuilder& page, int64_t /*earlier_values*/) override {
    return page.Append(values_.data(), static_cast<int64_t>(values_.size_bytes()));
  }

  void WriteIndices(uint16_t* out) override {
    uint64_t spread = std::numeric_limits<uint64_t>::max();
    if constexpr (std::is_integral_v<T>) spread = static_cast<Key>(bounds_->max) - static_cast<Key>(bounds_->min);
    dictionary_.Add(values_.data(), std::ssize(values_), spread, out);
  }

  int64_t dictionary_entries() const override { return std::ssize(dictionary_.entries()); }

  Bytes dictionary_page() const override {
    return {reinterpret_cast<const uint8_t*>(dictionary_.entries().data()), dictionary_.entries().size_bytes()};
  }

  Status WriteEntries(std::span<const uint16_t> indices, arrow::BufferBuilder& page) const override {
    ARROW_RETURN_NOT_OK(page.Reserve(std::ssize(indices) * int64_t{sizeof(Key)}));
    for (const uint16_t index : indices) page.UnsafeAppend(&dictionary_.entries()[index], sizeof(Key));
    return Status::OK();
  }

  parquet::EncodedStatistics Finish() override {
    parquet::EncodedStatistics statistics;
    // Engines that sort NaN above all numbers would skip a chunk whose bounds leave it out.
    if (bounds_ && !bounds_->has_nan) {
      if constexpr (std::is_floating_point_v<T>) {
        if (bounds_->min == 0) bounds_->min = -T{0};
        if (bounds_->max == 0) bounds_->max = T{0};
      }
      statistics.set_min({reinterpret_cast<const char*>(&bounds_->min), sizeof(T)});
      statistics.set_max({reinterpret_cast<const char*>(&bounds_->max), sizeof(T)});
      statistics.is_min_value_exact = statistics.is_max_value_exact = true;
    }
    bounds_.reset();
    dictionary_.Clear();
    return statistics;
  }

 private:
  using Key = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;

  Gather gather_;
  std::vector<T> scratch_;
  std::span<const T> values_;
  std::optional<Bounds<T>> bounds_;
  NumberDictionary<Key> dictionary_;
};

// One bit a value. Parquet has no dictionaries of booleans.
class BooleanEncoder final : public ValueEncoder {
 public:
  int64_t Load(const Step& step) override {
    const uint8_t* rows = step.column.buffers[1]->data();
    count_ = step.values;
    bits_.assign(arrow::bit_util::BytesForBits(count_), 0);
    if (step.values == step.rows) {
      arrow::internal::CopyBitmap(rows, step.offset, count_, bits_.data(), 0);
    } else {
      size_t next = 0;
      ForEachSetBit(step.present, [&](size_t row) {
        bits_[next / 8] |= static_cast<int>(arrow::bit_util::GetBit(rows, step.offset + row)) << (next % 8);
        ++next;
      });
    }
    const int64_t trues = arrow::internal::CountSetBits(bits_.data(), 0, count_);
    has_true_ = has_true_ || trues > 0;
    has_false_ = has_false_ || trues < count_;
    return std::ssize(bits_);
  }

  Status WritePlain(arrow::BufferBuilder& page, int64_t earlier_values) override {
    const int64_t earlier_bytes = arrow::bit_util::BytesForBits(earlier_values);
    const int64_t start = page.length() - earlier_bytes;
    ARROW_RETURN_NOT_OK(page.Advance(arrow::bit_util::BytesForBits(earlier_values + count_) - earlier_bytes));
    arrow::internal::CopyBitmap(bits_.data(), 0, count_, page.mutable_data() + start, earlier_values);
    return Status::OK();
  }

  parquet::EncodedStatistics Finish() override {
    parquet::EncodedStatistics statistics;
    if (has_true_ || has_false_) {
      statistics.set_min(std::string(1, has_false_ ? 0 : 1)).set_max(std::string(1, has_true_ ? 1 : 0));
      statistics.is_min_value_exact = statistics.is_max_value_exact = true;
    }
    has_true_ = has_false_ = false;
    return statistics;
  }

  void WriteIndices(uint16_t* /*out*/) override {}
  int64_t dictionary_entries() const override { return 0; }
  Bytes dictionary_page() const override { return {}; }
  Status WriteEntries(std::span<const uint16_t> /*indices*/, arrow::BufferBuilder& /*page*/) const override {
    return Status::OK();
  }

 private:
  std::vector<uint8_t> bits_;
  int64_t count_ = 0;
  bool has_true_ = false;
  bool has_false_ = false;
};

template <typename T, typename Held = T>
std::unique_ptr<ValueEncoder> EncodeAs(int64_t direct_slots) {
  return std::make_unique<NumberEncoder<T>>(GatherNumbers<T, Held>, direct_slots);
}

}  // namespace

std::unique_ptr<ValueEncoder> MakeNumberEncoder(const arrow::DataType& type, const parquet::ColumnDescriptor& column,
                                                int64_t direct_slots) {
  switch (type.id()) {
    case arrow::Type::BOOL:
      return std::make_unique<BooleanEncoder>();
    case arrow::Type::INT8:
      return EncodeAs<int32_t, int8_t>(direct_slots);
    case arrow::Type::INT16:
      return EncodeAs<int32_t, int16_t>(direct_slots);
    case arrow::Type::UINT8:
      return EncodeAs<uint32_t, uint8_t>(direct_slots);
    case arrow::Type::UINT16:
      return EncodeAs<uint32_t, uint16_t>(direct_slots);
    case arrow::Type::UINT32:
      return EncodeAs<uint32_t>(direct_slots);
    case arrow::Type::UINT64:
      return EncodeAs<uint64_t>(direct_slots);
    case arrow::Type::FLOAT:
      return EncodeAs<float>(direct_slots);
    case arrow::Type::DOUBLE:
      return EncodeAs<double>(direct_slots);
    default:  // Signed integers, dates, times and short decimals.
      if (column.physical_type() == parquet::Type::INT64) return EncodeAs<int64_t>(direct_slots);
      return type.byte_width() == 4 ? EncodeAs<int32_t>(direct_slots) : EncodeAs<int32_t, int64_t>(direct_slots);
  }
}

}  // namespace towline::parquet_format
