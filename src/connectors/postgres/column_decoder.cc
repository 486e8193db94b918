#include "connectors/postgres/column_decoder.h"

#include <arrow/array/util.h>
#include <arrow/buffer_builder.h>
#include <simdutf.h>

#include <algorithm>
#include <bit>

#include "connectors/postgres/numeric.h"
#include "connectors/postgres/row_stream.h"
#include "types/cast.h"

namespace towline::postgres {
namespace {

using Data = std::shared_ptr<arrow::ArrayData>;

// What all share: the walk over a tile, the validity bitmap, and a buffer with a value or an offset for each row.
class TileDecoder : public ColumnDecoder {
 public:
  Status Start(const PgType& pg_type, const Type& type, int64_t rows, const char* limit, int value_bytes) {
    pg_type_ = &pg_type;
    type_ = type;
    rows_ = rows;
    limit_ = limit;
    ARROW_ASSIGN_OR_RAISE(validity_, arrow::AllocateBuffer((rows + kTileRows - 1) / kTileRows * sizeof(uint64_t)));
    ARROW_ASSIGN_OR_RAISE(values_, arrow::AllocateBuffer((rows + 1) * value_bytes));
    std::memset(values_->mutable_data(), 0, value_bytes);  // The first offset.
    return Status::OK();
  }

  Result<Data> Finish() override { return Assemble(type_, {values_}); }

 protected:
  template <typename T>
  T* next_values() const {
    return values_->mutable_data_as<T>() + taken_;
  }

  // Calls read(index in the tile, bytes, valid) for every row, with empty bytes for NULL. It returns false for a
  // malformed value.
  template <typename Read>
  Status Walk(Cursors tile, Read read) {
    const char* const limit = limit_;
    uint64_t nulls = 0;
    for (size_t i = 0; i < tile.size(); ++i) {
      const char* const value = tile[i] + sizeof(int32_t);
      const auto length = LoadBig<int32_t>(tile[i]);
      const int64_t size = std::max(length, 0);
      if (size > limit - value || !read(i, std::string_view(value, size), length >= 0)) [[unlikely]]
        return MalformedValue();
      tile[i] = value + size;
      nulls = nulls >> 1 | (static_cast<uint64_t>(length) & uint64_t{1} << 63);
    }
    EndTile(tile.size(), nulls >> (kTileRows - tile.size()));
    return Status::OK();
  }

  void EndTile(size_t rows, uint64_t nulls) {
    validity_->mutable_data_as<uint64_t>()[taken_ / kTileRows] = arrow::bit_util::ToLittleEndian(~nulls);
    null_count_ += std::popcount(nulls);
    taken_ += static_cast<int64_t>(rows);
  }

  [[gnu::cold, gnu::noinline]] void SetAside(size_t index, std::string_view bytes) {
    odd_values_.push_back({taken_ + static_cast<int64_t>(index), OddValueText(pg_type_->kind, bytes)});
  }

  Data Assemble(const Type& type, arrow::BufferVector buffers, arrow::ArrayDataVector children = {}) const {
    buffers.insert(buffers.begin(), null_count_ > 0 ? validity_ : nullptr);
    return arrow::ArrayData::Make(type, rows_, std::move(buffers), std::move(children), null_count_);
  }

  const PgType* pg_type_ = nullptr;
  Type type_;
  int64_t rows_ = 0;
  int64_t taken_ = 0;
  int64_t null_count_ = 0;
  const char* limit_ = nullptr;
  std::shared_ptr<arrow::Buffer> validity_;
  std::shared_ptr<arrow::Buffer> values_;
};

// Values outside kLeast to kMost are odd. The others get kEpoch added.
template <typename T, T kLeast = std::numeric_limits<T>::min(), T kMost = std::numeric_limits<T>::max(), T kEpoch = 0>
class FixedDecoder : public TileDecoder {
 public:
  Status Take(Cursors tile) override {
    if (null_count_ == 0 && TakeWithoutNulls(tile)) return Status::OK();
    return Walk(tile, [this, out = next_values<T>()](size_t i, std::string_view bytes, bool valid) {
      const T mask = -static_cast<T>(valid);
      if (bytes.size() != (sizeof(T) & mask)) return false;
      T value = LoadBig<T>(bytes.begin()) & mask;
      if (value < kLeast || value > kMost) [[unlikely]] {
        SetAside(i, bytes);
        value = 0;
      }
      out[i] = value + kEpoch;
      return true;
    });
  }

 private:
  // The common case, in half the steps. It moves no cursor unless it takes the whole tile.
  bool TakeWithoutNulls(Cursors tile) {
    constexpr size_t kFieldBytes = sizeof(int32_t) + sizeof(T);
    T* const out = next_values<T>();
    const char* const last = limit_ - kFieldBytes;
    for (size_t i = 0; i < tile.size(); ++i) {
      const char* const field = tile[i];
      const T value = LoadBig<T>(field + sizeof(int32_t));
      if (LoadBig<int32_t>(field) != sizeof(T) || field > last || value < kLeast || value > kMost) [[unlikely]] {
        while (i > 0) tile[--i] -= kFieldBytes;
        return false;
      }
      out[i] = value + kEpoch;
      tile[i] = field + kFieldBytes;
    }
    EndTile(tile.size(), 0);
    return true;
  }
};

// The server's own text for money depends on lc_monetary.
class MoneyDecoder final : public FixedDecoder<int64_t> {
 public:
  Result<Data> Finish() override {
    const auto* cents = values_->data_as<int64_t>();
    const auto wide = arrow::Buffer::FromVector(std::vector<Int128>(cents, cents + rows_));
    ARROW_ASSIGN_OR_RAISE(const Column text, CastExact(arrow::MakeArray(Assemble(DecimalType(19, 2), {wide})), type_));
    return text->data();
  }
};

template <typename T>
class DecimalDecoder final : public TileDecoder {
 public:
  Status Take(Cursors tile) override {
    const auto& decimal = static_cast<const arrow::DecimalType&>(*type_);
    const NumericReader reader(decimal.precision(), decimal.scale());
    return Walk(tile, [this, reader, out = next_values<T>()](size_t i, std::string_view bytes, bool valid) {
      if (int64_t value; reader.ReadShort(bytes, value)) [[likely]] {
        out[i] = value;
        return true;
      }
      out[i] = 0;
      return !valid || TakeRare(i, bytes);
    });
  }

 private:
  [[gnu::noinline]] bool TakeRare(size_t index, std::string_view bytes) {
    const auto& decimal = static_cast<const arrow::DecimalType&>(*type_);
    if (const auto value = NumericReader(decimal.precision(), decimal.scale()).Read(bytes)) {
      next_values<T>()[index] = static_cast<T>(*value);
      return true;
    }
    const bool special = bytes.size() == kNumericHeaderBytes && (bytes[4] & 0x80) != 0;
    if (special) SetAside(index, bytes);
    return special;
  }
};

class BoolDecoder final : public TileDecoder {
 public:
  Status Take(Cursors tile) override {
    uint64_t bits = 0;
    uint8_t* const out = values_->mutable_data() + taken_ / 8;
    ARROW_RETURN_NOT_OK(Walk(tile, [&bits](size_t i, std::string_view bytes, bool valid) {
      bits |= (*bytes.begin() & static_cast<uint64_t>(valid)) << i;
      return bytes.size() == static_cast<size_t>(valid);
    }));
    bits = arrow::bit_util::ToLittleEndian(bits);
    std::memcpy(out, &bits, (tile.size() + 7) / 8);
    return Status::OK();
  }
};

class UuidDecoder final : public TileDecoder {
 public:
  Status Take(Cursors tile) override {
    return Walk(tile, [out = next_values<UInt128>()](size_t i, std::string_view bytes, bool valid) {
      out[i] = 0;
      if (valid) std::memcpy(&out[i], bytes.begin(), sizeof(UInt128));
      return !valid || bytes.size() == sizeof(UInt128);
    });
  }
};

class StringDecoder final : public TileDecoder {
 public:
  Status Take(Cursors tile) override {
    const int skipped = pg_type_->kind == Kind::kJsonb ? 1 : 0;  // The version of its binary form.
    int32_t* const offsets = next_values<int32_t>();
    int64_t end = offsets[0];
    ARROW_RETURN_NOT_OK(Walk(tile, [&end, offsets, skipped](size_t i, std::string_view bytes, bool) {
      end += std::max<int64_t>(std::ssize(bytes) - skipped, 0);
      offsets[i + 1] = static_cast<int32_t>(end);
      return true;
    }));
    if (end > std::numeric_limits<int32_t>::max()) return MalformedValue();
    if (const int64_t needed = end + RowBlock::kPaddingBytes; needed > bytes_.capacity()) {
      // The rows to come are probably like those so far.
      const int64_t to_come = std::min(needed * (rows_ - taken_) / taken_ * 5 / 4, kBatchBytes);
      ARROW_RETURN_NOT_OK(bytes_.Resize(needed + to_come, /*shrink_to_fit=*/false));
    }
    const int64_t added = end - offsets[0];
    added <= 8 * std::ssize(tile) ? Gather<16>(tile, offsets) : Gather<RowBlock::kPaddingBytes>(tile, offsets);
    bytes_.UnsafeAdvance(added);
    return Status::OK();
  }

  Result<Data> Finish() override {
    if (type_->id() != arrow::Type::BINARY && !simdutf::validate_utf8(bytes_.data_as<char>(), bytes_.length())) {
      return BadData("the server holds text that is not valid in its encoding");
    }
    ARROW_ASSIGN_OR_RAISE(const auto bytes, bytes_.Finish(/*shrink_to_fit=*/false));
    return Assemble(type_, {values_, bytes});
  }

 private:
  // Both sides have padding, so a short value is copied in one step of a fixed size.
  template <size_t kStep>
  void Gather(Cursors ends, const int32_t* offsets) {
    char* out = bytes_.mutable_data_as<char>() + offsets[0];
    for (size_t i = 0; i < ends.size(); ++i) {
      const size_t size = offsets[i + 1] - offsets[i];
      if (size <= kStep) [[likely]] {
        std::memcpy(out, ends[i] - size, kStep);
      } else {
        std::memcpy(out, ends[i] - size, size);
      }
      out += size;
    }
  }

  arrow::BufferBuilder bytes_;
};

// An array is its count of dimensions, flags and its element's type, then each dimension's length and lower bound,
// then the elements, each like a field.
class ListDecoder final : public TileDecoder {
 public:
  Status Take(Cursors tile) override {
    return Walk(tile, [this, offsets = next_values<int32_t>()](size_t i, std::string_view bytes, bool) {
      const bool well_formed = FindElements(bytes);
      offsets[i + 1] = static_cast<int32_t>(elements_.size());
      return well_formed;
    });
  }

  Result<Data> Finish() override {
    ARROW_ASSIGN_OR_RAISE(const auto inner,
                          Make(*pg_type_->element, type_->field(0)->type(), std::ssize(elements_), limit_));
    for (size_t first = 0; first < elements_.size(); first += kTileRows) {
      ARROW_RETURN_NOT_OK(
          inner->Take(Cursors(elements_).subspan(first, std::min(kTileRows, elements_.size() - first))));
    }
    if (odd_values_.empty()) odd_values_ = inner->odd_values();
    ARROW_ASSIGN_OR_RAISE(Data values, inner->Finish());
    return Assemble(type_, {values_}, {std::move(values)});
  }

 private:
  bool FindElements(std::string_view bytes) {
    constexpr int kEmptyBytes = 12;
    constexpr int kHeaderBytes = 20;
    if (bytes.size() <= kEmptyBytes) return true;
    if (LoadBig<int32_t>(bytes.begin()) != 1 || LoadBig<int32_t>(bytes.begin() + 16) != 1) {
      odd_values_.push_back({taken_, "an array that has many dimensions or does not start at 1"});
      return true;
    }
    const char* next = bytes.begin() + kHeaderBytes;
    for (; next < bytes.end(); next += int64_t{4} + std::max(LoadBig<int32_t>(next), 0)) elements_.push_back(next);
    return next == bytes.end();
  }

  std::vector<const char*> elements_;
};

std::unique_ptr<TileDecoder> PickDecoder(Kind kind, const arrow::DataType& type) {
  using Days = std::numeric_limits<int32_t>;
  using Micros = std::numeric_limits<int64_t>;
  if (kind == Kind::kMoney) return std::make_unique<MoneyDecoder>();
  if (kind == Kind::kUuid) return std::make_unique<UuidDecoder>();
  switch (type.id()) {
    case arrow::Type::BOOL:
      return std::make_unique<BoolDecoder>();
    case arrow::Type::INT16:
      return std::make_unique<FixedDecoder<int16_t>>();
    case arrow::Type::INT32:
    case arrow::Type::UINT32:
    case arrow::Type::FLOAT:
      return std::make_unique<FixedDecoder<int32_t>>();
    case arrow::Type::INT64:
    case arrow::Type::DOUBLE:
      return std::make_unique<FixedDecoder<int64_t>>();
    case arrow::Type::DATE32:
      return std::make_unique<FixedDecoder<int32_t, Days::min() + 1, Days::max() - kEpochDays, kEpochDays>>();
    case arrow::Type::TIME64:
      return std::make_unique<FixedDecoder<int64_t, 0, kDayMicros - 1>>();
    case arrow::Type::TIMESTAMP:
      return std::make_unique<FixedDecoder<int64_t, Micros::min() + 1, kLastArrowTimestamp, kEpochMicros>>();
    case arrow::Type::DECIMAL64:
      return std::make_unique<DecimalDecoder<int64_t>>();
    case arrow::Type::DECIMAL128:
      return std::make_unique<DecimalDecoder<Int128>>();
    case arrow::Type::LIST:
      return std::make_unique<ListDecoder>();
    default:
      return std::make_unique<StringDecoder>();
  }
}

int ValueBytes(Kind kind, const arrow::DataType& type) {
  if (kind == Kind::kMoney) return sizeof(int64_t);
  if (kind == Kind::kUuid) return sizeof(UInt128);
  if (kind == Kind::kBool) return 1;
  return arrow::is_fixed_width(type.id()) ? type.byte_width() : static_cast<int>(sizeof(int32_t));
}

}  // namespace

Status MalformedValue() { return Failure("the server sent a malformed value"); }

Result<std::unique_ptr<ColumnDecoder>> ColumnDecoder::Make(const PgType& pg_type, const Type& type, int64_t rows,
                                                           const char* limit) {
  std::unique_ptr<TileDecoder> decoder = PickDecoder(pg_type.kind, *type);
  ARROW_RETURN_NOT_OK(decoder->Start(pg_type, type, rows, limit, ValueBytes(pg_type.kind, *type)));
  return decoder;
}

}  // namespace towline::postgres
