#include "types/parse.h"

#include <arrow/extension_type.h>
#include <arrow/util/bitmap_ops.h>
#include <arrow/util/string.h>

#include <bit>
#include <cstring>
#include <limits>
#include <nlohmann/json.hpp>
#include <utility>

#include "types/names.h"
#include "types/parse_digits.h"
#include "types/parse_number.h"
#include "types/parse_time.h"

namespace towline {
namespace parse {
namespace {

using Parsed = Result<std::shared_ptr<arrow::ArrayData>>;

// The quick way for 1 to 18 digits without a leading zero.
inline bool CommonUnsigned(const char* text, uint32_t size, uint64_t& value) {
  if (size - 1 < 8) [[likely]] {
    const uint64_t digits = DigitWord(text, size);
    value = ValueOfDigits(digits);
    return (NonDigits(digits) | static_cast<uint64_t>((*text == '0') & (size > 1))) == 0;
  }
  if (size - 1 >= 18 || *text == '0') return false;
  const uint32_t head = (size - 1) % 8 + 1;
  const uint64_t digits = DigitWord(text, head);
  value = ValueOfDigits(digits);
  return NonDigits(digits) == 0 && TakeDigits(text + head, text + size, value) == text + size;
}

// The quick way for up to eight characters that are digits, with at most one mark among them and no leading zero.
inline bool CommonFixedPoint(const char* text, uint32_t size, char mark, uint64_t& value, uint32_t& fraction_digits) {
  if (size - 1 >= 8) return false;
  uint64_t digits = DigitWord(text, size);
  fraction_digits = 0;
  if (const uint64_t others = NonDigits(digits); others != 0) {
    const int mark_bit = std::countr_zero(others) - 7;
    fraction_digits = 7 - mark_bit / 8;
    if (static_cast<char>((digits >> mark_bit) ^ '0') != mark || fraction_digits == 0) return false;
    const uint64_t before_mark = (uint64_t{1} << mark_bit) - 1;
    digits = (digits & (~before_mark << 8)) | ((digits & before_mark) << 8);
    if (NonDigits(digits) != 0) return false;
  }
  value = ValueOfDigits(digits);
  return !((text[0] == '0') & (size > 1) & (text[1] != mark));
}

int HexDigit(char c) {
  if (IsDigit(c)) return c - '0';
  const int letter = (c | 0x20) - 'a';
  return letter >= 0 && letter < 6 ? letter + 10 : -1;
}

bool DecodeHex(std::string_view hex, uint8_t* bytes) {
  if (hex.size() % 2 != 0) return false;
  for (size_t i = 0; i < hex.size(); i += 2) {
    const int high = HexDigit(hex[i]);
    const int low = HexDigit(hex[i + 1]);
    if (high < 0 || low < 0) return false;
    *bytes++ = static_cast<uint8_t>(high * 16 + low);
  }
  return true;
}

bool DecodeUuid(std::string_view text, std::array<uint8_t, 16>& bytes) {
  if (text.size() == 32) return DecodeHex(text, bytes.data());
  if (text.size() != 36) return false;
  uint8_t* out = bytes.data();
  for (const size_t size : {8, 4, 4, 4}) {
    if (!DecodeHex(text.substr(0, size), out) || text[size] != '-') return false;
    text.remove_prefix(size + 1);
    out += size / 2;
  }
  return DecodeHex(text, out);
}

template <typename Narrow>
bool NarrowExactly(std::optional<__int128> wide, Narrow& value) {
  value = static_cast<Narrow>(wide.value_or(0));
  return wide == value;
}

// Parses one column. Each type has a way that takes every spelling, and the common types have a quick way before it,
// which may decline any value.
class CellParser {
 public:
  CellParser(const TextCells& cells, const Type& type, const ParseRules& rules, int64_t& misfit)
      : cells_(cells), type_(type), rules_(rules), misfit_(misfit) {}

  Parsed Parse() const {
    using Id = arrow::Type;
    switch (type_->id()) {
      case Id::NA:
        return Nulls();
      case Id::BOOL:
        return Booleans();
      case Id::INT8:
        return Integers<int8_t>();
      case Id::INT16:
        return Integers<int16_t>();
      case Id::INT32:
        return Integers<int32_t>();
      case Id::INT64:
        return Integers<int64_t>();
      case Id::UINT8:
        return Integers<uint8_t>();
      case Id::UINT16:
        return Integers<uint16_t>();
      case Id::UINT32:
        return Integers<uint32_t>();
      case Id::UINT64:
        return Integers<uint64_t>();
      case Id::FLOAT:
        return Floats<float>();
      case Id::DOUBLE:
        return Floats<double>();
      case Id::DECIMAL64:
        return Decimals<int64_t>();
      case Id::DECIMAL128:
        return Decimals<__int128>();
      case Id::DECIMAL256:
        return WideDecimals();
      case Id::STRING:
        return Texts();
      case Id::BINARY:
        return Bytes();
      case Id::DATE32:
        return Dates();
      case Id::TIME64:
        return Times();
      case Id::TIMESTAMP:
        return Timestamps();
      case Id::DURATION:
        return Durations();
      case Id::INTERVAL_MONTH_DAY_NANO:
        return Intervals();
      case Id::EXTENSION:
        if (As<arrow::ExtensionType>().extension_name() == "arrow.uuid") return Uuids();
        if (As<arrow::ExtensionType>().extension_name() == "arrow.json") return Json();
        [[fallthrough]];
      default:
        return Failure("text cannot be read as {}", TypeName(*type_));
    }
  }

 private:
  template <typename Concrete>
  const Concrete& As() const {
    return static_cast<const Concrete&>(*type_);
  }

  // Calls `fits(row)` for each row that is not NULL, until it returns false.
  template <typename Fits>
  Status EachRow(Fits fits) const {
    const int64_t count = cells_.count;
    if (cells_.null_count == 0) {
      for (int64_t row = 0; row < count; ++row) {
        if (!fits(row)) [[unlikely]]
          return Misfit(row);
      }
      return Status::OK();
    }
    const auto* words = cells_.validity->data_as<uint64_t>();
    for (int64_t first = 0; first < count; first += 64) {
      for (uint64_t word = words[first / 64]; word != 0; word &= word - 1) {
        const int64_t row = first + std::countr_zero(word);
        if (!fits(row)) [[unlikely]]
          return Misfit(row);
      }
    }
    return Status::OK();
  }

  Status Misfit(int64_t row) const {
    misfit_ = row;
    std::string_view reason;
    if (Moment moment; type_->id() == arrow::Type::TIMESTAMP && ScanAsMoment(Trimmed(cells_[row]), moment)) {
      if (moment.has_zone == As<arrow::TimestampType>().timezone().empty()) {
        reason = moment.has_zone ? ", as it has a UTC offset" : ", as it has no UTC offset";
      }
    }
    return BadData("{} does not fit {}{}", Excerpt(cells_[row]), TypeName(*type_), reason);
  }

  Parsed Finish(arrow::BufferVector buffers) const {
    buffers.insert(buffers.begin(), cells_.null_count > 0 ? cells_.validity : nullptr);
    return arrow::ArrayData::Make(type_, cells_.count, std::move(buffers), cells_.null_count);
  }

  // `quick(text, size, value)` is inlined in the loop, and `general(text, value)` has the last word.
  template <typename Value, typename Quick, typename General>
  Parsed Values(Quick quick, General general) const {
    ARROW_ASSIGN_OR_RAISE(std::shared_ptr<arrow::Buffer> buffer, arrow::AllocateBuffer(cells_.count * sizeof(Value)));
    if (cells_.null_count > 0) std::memset(buffer->mutable_data(), 0, buffer->size());
    const auto by_general = [&] [[gnu::noinline]] (int64_t row, Value& value) {
      return general(Trimmed(cells_[row]), value);
    };
    ARROW_RETURN_NOT_OK(EachRow([quick, &by_general, values = buffer->mutable_data_as<Value>(), text = cells_.text,
                                 begins = cells_.begins, sizes = cells_.sizes] [[gnu::always_inline]] (int64_t row) {
      if (quick(text + begins[row], sizes[row], values[row])) [[likely]]
        return true;
      return by_general(row, values[row]);
    }));
    return Finish({std::move(buffer)});
  }

  template <typename Value, typename General>
  Parsed Values(General general) const {
    return Values<Value>([](const char*, uint32_t, Value&) { return false; }, general);
  }

  std::string_view Trimmed(std::string_view text) const {
    if (rules_.guessed) return text;
    while (text.starts_with(' ')) text.remove_prefix(1);
    while (text.ends_with(' ')) text.remove_suffix(1);
    return text;
  }

  bool ScanAsNumber(std::string_view text, WrittenNumber& number) const {
    return ScanNumber(text, rules_.spelling.decimal, rules_.grouped, number) && (number.plain || !rules_.guessed);
  }

  bool ScanAsMoment(std::string_view text, Moment& moment) const {
    return ScanMoment(text, rules_.spelling.date_format, moment);
  }

  std::optional<__int128> ScanScaled(std::string_view text, int precision, int scale) const {
    WrittenNumber number;
    if (!ScanAsNumber(text, number)) return std::nullopt;
    if (rules_.guessed &&
        (number.has_exponent || std::ssize(number.fraction) > scale || (number.negative && number.IsZero()))) {
      return std::nullopt;
    }
    return Scaled128(number, precision, scale);
  }

  Parsed Nulls() const {
    ARROW_RETURN_NOT_OK(EachRow([](int64_t) { return false; }));
    return arrow::ArrayData::Make(type_, cells_.count, {nullptr}, cells_.count);
  }

  Parsed Booleans() const {
    ARROW_ASSIGN_OR_RAISE(std::shared_ptr<arrow::Buffer> buffer, arrow::AllocateEmptyBitmap(cells_.count));
    uint8_t* bits = buffer->mutable_data();
    ARROW_RETURN_NOT_OK(EachRow([&](int64_t row) {
      constexpr uint64_t kTrue = 0x6575727400000000;
      constexpr uint64_t kFalse = 0x65736C6166000000;
      const std::string_view text = cells_[row];
      const uint64_t word = text.size() - 4 < 2 ? LoadWord(text.data()) << (64 - 8 * text.size()) : 0;
      std::optional<bool> value = word == kTrue;
      if (word != (text.size() == 4 ? kTrue : kFalse)) value = ScanBool(Trimmed(text), rules_.guessed);
      bits[row / 8] |= static_cast<uint8_t>(value.value_or(false)) << (row % 8);
      return value.has_value();
    }));
    return Finish({std::move(buffer)});
  }

  template <typename Int>
  Parsed Integers() const {
    return Values<Int>(
        [] [[gnu::always_inline]] (const char* text, uint32_t size, Int& value) {
          const uint32_t negative = *text == '-';
          uint64_t magnitude = 0;
          if (!CommonUnsigned(text + negative, size - negative, magnitude) || magnitude < negative) return false;
          const auto number = static_cast<int64_t>((magnitude ^ -uint64_t{negative}) + negative);
          value = static_cast<Int>(number);
          return std::in_range<Int>(number);
        },
        [this](std::string_view text, Int& value) { return NarrowExactly(ScanScaled(text, 20, 0), value); });
  }

  template <typename Int>
  Parsed Decimals() const {
    const int precision = As<arrow::DecimalType>().precision();
    const int scale = As<arrow::DecimalType>().scale();
    const uint64_t limit = kTenTo[std::min(precision, 18)];
    const bool eight_digits_scale = scale >= 0 && scale <= 10;
    return Values<Int>(
        [=, mark = rules_.spelling.decimal] [[gnu::always_inline]] (const char* text, uint32_t size, Int& value) {
          const uint32_t negative = *text == '-';
          uint64_t magnitude = 0;
          uint32_t fraction_digits = 0;
          if (!eight_digits_scale ||
              !CommonFixedPoint(text + negative, size - negative, mark, magnitude, fraction_digits) ||
              std::cmp_greater(fraction_digits, scale) || magnitude < negative) {
            return false;
          }
          magnitude *= kTenTo[scale - fraction_digits];
          value = static_cast<int64_t>((magnitude ^ -uint64_t{negative}) + negative);
          return magnitude < limit;
        },
        [&](std::string_view text, Int& value) { return NarrowExactly(ScanScaled(text, precision, scale), value); });
  }

  Parsed WideDecimals() const {
    return Values<arrow::BasicDecimal256>([this](std::string_view text, arrow::BasicDecimal256& value) {
      WrittenNumber number;
      if (!ScanAsNumber(text, number)) return false;
      const auto scaled = Scaled256(number, As<arrow::DecimalType>().precision(), As<arrow::DecimalType>().scale());
      if (scaled) value = *scaled;
      return scaled.has_value();
    });
  }

  template <typename Float>
  Parsed Floats() const {
    return Values<Float>([this](std::string_view text, Float& value) {
      if (WrittenNumber number; ScanAsNumber(text, number)) return RoundTrip(number, value);
      const std::optional<double> special = ScanNonFinite(text, rules_.guessed);
      value = static_cast<Float>(special.value_or(0));
      return special.has_value();
    });
  }

  Parsed Dates() const {
    return Values<int32_t>(
        [iso = rules_.spelling.date_format.empty()] [[gnu::always_inline]] (
            const char* text, uint32_t size, int32_t& days) { return iso && size == 10 && CommonDate(text, days); },
        [this](std::string_view text, int32_t& days) {
          Moment moment;
          return ScanAsMoment(text, moment) && !(rules_.guessed && moment.has_time) && !moment.has_zone &&
                 moment.seconds == 0 && moment.nanos == 0 && NarrowExactly(moment.days, days);
        });
  }

  static bool SetTicks(const Moment& moment, arrow::TimeUnit::type unit, int64_t& value) {
    std::optional<int64_t> ticks;
    switch (unit) {
      case arrow::TimeUnit::SECOND:
        ticks = moment.Ticks<1>();
        break;
      case arrow::TimeUnit::MILLI:
        ticks = moment.Ticks<1'000>();
        break;
      case arrow::TimeUnit::MICRO:
        ticks = moment.Ticks<1'000'000>();
        break;
      case arrow::TimeUnit::NANO:
        ticks = moment.Ticks<kNanosPerSecond>();
        break;
    }
    value = ticks.value_or(0);
    return ticks.has_value();
  }

  Parsed Times() const {
    return Values<int64_t>([this, unit = As<arrow::TimeType>().unit()](std::string_view text, int64_t& value) {
      Moment moment;
      return ScanTimeOfDay(text, rules_.guessed, moment) && SetTicks(moment, unit, value);
    });
  }

  Parsed Timestamps() const {
    const bool zoned = !As<arrow::TimestampType>().timezone().empty();
    const arrow::TimeUnit::type unit = As<arrow::TimestampType>().unit();
    return Values<int64_t>([&](std::string_view text, int64_t& value) {
      Moment moment;
      return ScanAsMoment(text, moment) && moment.has_zone == zoned && SetTicks(moment, unit, value);
    });
  }

  Parsed Durations() const {
    const int64_t nanos_per_tick = kTenTo[9 - 3 * As<arrow::DurationType>().unit()];
    return Values<int64_t>([&](std::string_view text, int64_t& value) {
      const std::optional<TimeSpan> span = ScanTimeSpan(text);
      if (!span || span->months != 0) return false;
      const __int128 nanos = span->nanos + __int128{span->days} * 86400 * kNanosPerSecond;
      return nanos % nanos_per_tick == 0 && NarrowExactly(nanos / nanos_per_tick, value);
    });
  }

  Parsed Intervals() const {
    using Interval = arrow::MonthDayNanoIntervalType::MonthDayNanos;
    return Values<Interval>([](std::string_view text, Interval& value) {
      const std::optional<TimeSpan> span = ScanTimeSpan(text);
      return span && NarrowExactly(span->months, value.months) && NarrowExactly(span->days, value.days) &&
             NarrowExactly(span->nanos, value.nanoseconds);
    });
  }

  Parsed Uuids() const { return Values<std::array<uint8_t, 16>>(DecodeUuid); }

  Parsed Json() const {
    ARROW_RETURN_NOT_OK(EachRow([&](int64_t row) {
      // The library stops at a NUL, and skips a byte-order mark.
      const std::string_view text = cells_[row];
      return !text.contains('\0') && !text.starts_with("\uFEFF") && nlohmann::json::accept(text);
    }));
    return Texts();
  }

  // Copying a fixed width is a few instructions and no branch. The next value overwrites the excess.
  template <size_t kWidth>
  void CopyTexts(const int32_t* offsets, uint8_t* bytes) const {
    std::ignore = EachRow([=, text = cells_.text, begins = cells_.begins, sizes = cells_.sizes](int64_t row) {
      std::memcpy(bytes + offsets[row], text + begins[row], kWidth == 0 ? sizes[row] : kWidth);
      return true;
    });
  }

  Parsed Texts() const {
    const int64_t count = cells_.count;
    ARROW_ASSIGN_OR_RAISE(std::shared_ptr<arrow::Buffer> offset_buffer, arrow::AllocateBuffer((count + 1) * 4));
    auto* offsets = offset_buffer->mutable_data_as<int32_t>();
    const uint32_t* sizes = cells_.sizes;
    uint32_t total = 0;
    uint32_t size_bits = 0;
    for (int64_t row = 0; row < count; ++row) {
      offsets[row] = static_cast<int32_t>(total);
      total += sizes[row];
      size_bits |= sizes[row];
    }
    offsets[count] = static_cast<int32_t>(total);

    ARROW_ASSIGN_OR_RAISE(std::shared_ptr<arrow::ResizableBuffer> bytes,
                          arrow::AllocateResizableBuffer(total + kCellPadding));
    if (size_bits <= 16) {
      CopyTexts<16>(offsets, bytes->mutable_data());
    } else if (size_bits <= 32) {
      CopyTexts<32>(offsets, bytes->mutable_data());
    } else if (size_bits <= kCellPadding) {
      CopyTexts<kCellPadding>(offsets, bytes->mutable_data());
    } else {
      CopyTexts<0>(offsets, bytes->mutable_data());
    }
    ARROW_RETURN_NOT_OK(bytes->Resize(total, /*shrink_to_fit=*/false));
    return Finish({std::move(offset_buffer), std::move(bytes)});
  }

  // \x and hexadecimal digits. Any other text stands for its own bytes.
  Parsed Bytes() const {
    arrow::TypedBufferBuilder<int32_t> offsets;
    arrow::BufferBuilder bytes;
    ARROW_RETURN_NOT_OK(offsets.Append(0));
    for (int64_t row = 0; row < cells_.count; ++row) {
      const std::string_view text = cells_[row];
      ARROW_RETURN_NOT_OK(bytes.Reserve(std::ssize(text) + 1));
      if (!text.starts_with("\\x")) {
        bytes.UnsafeAppend(text.data(), std::ssize(text));
      } else if (DecodeHex(text.substr(2), bytes.mutable_data() + bytes.length())) {
        bytes.UnsafeAdvance(std::ssize(text) / 2 - 1);
      } else {
        return Misfit(row);
      }
      ARROW_RETURN_NOT_OK(offsets.Append(static_cast<int32_t>(bytes.length())));
    }
    ARROW_ASSIGN_OR_RAISE(auto offset_buffer, offsets.Finish());
    ARROW_ASSIGN_OR_RAISE(auto byte_buffer, bytes.Finish());
    return Finish({std::move(offset_buffer), std::move(byte_buffer)});
  }

  const TextCells& cells_;
  const Type& type_;
  const ParseRules& rules_;
  int64_t& misfit_;
};

}  // namespace
}  // namespace parse

std::optional<bool> ScanBool(std::string_view text, bool guessed) {
  const auto is = [&](std::initializer_list<std::string_view> words) {
    return std::ranges::any_of(
        words, [&](std::string_view word) { return arrow::internal::AsciiEqualsCaseInsensitive(text, word); });
  };
  if (is({"true"}) || (!guessed && is({"t", "1", "yes", "y", "on"}))) return true;
  if (is({"false"}) || (!guessed && is({"f", "0", "no", "n", "off"}))) return false;
  return std::nullopt;
}

Result<std::shared_ptr<arrow::ArrayData>> ParseCells(const TextCells& cells, const Type& type, const ParseRules& rules,
                                                     int64_t& misfit) {
  return parse::CellParser(cells, type, rules, misfit).Parse();
}

Result<Column> ParseColumn(const arrow::StringArray& text, const Type& type, const Spelling& spelling) {
  const int64_t count = text.length();
  std::string padded;
  std::vector<uint32_t> begins(count);
  std::vector<uint32_t> sizes(count);
  if (count > 0 && text.total_values_length() > 0) {
    padded.reserve(text.total_values_length() + kCellPadding);
    padded.append(text.GetView(0).data(), text.total_values_length());
  }
  padded.append(kCellPadding, '\0');
  for (int64_t row = 0; row < count; ++row) {
    begins[row] = text.value_offset(row) - text.value_offset(0);
    sizes[row] = text.IsNull(row) ? 0 : text.value_length(row);
  }

  TextCells cells{padded.data(), begins.data(), sizes.data(), count, text.null_count()};
  if (cells.null_count > 0) {
    ARROW_ASSIGN_OR_RAISE(cells.validity, arrow::AllocateEmptyBitmap(arrow::bit_util::RoundUpToMultipleOf64(count)));
    arrow::internal::CopyBitmap(text.null_bitmap_data(), text.offset(), count, cells.validity->mutable_data(), 0);
  }
  int64_t misfit = 0;
  ARROW_ASSIGN_OR_RAISE(const auto data, ParseCells(cells, type, {spelling}, misfit));
  return arrow::MakeArray(data);
}

}  // namespace towline
