#include "types/parse.h"

#include <arrow/buffer_builder.h>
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
#include "types/parse_vector.h"

namespace towline {
namespace parse {
namespace {

using Parsed = Result<std::shared_ptr<arrow::ArrayData>>;

// A number of up to 19 digits without an exponent, a plus sign or a leading zero, other than those of 0.001.
struct CommonNumber {
  uint64_t mantissa = 0;
  uint32_t fraction_digits = 0;
  bool negative = false;
};

// Appends up to 24 characters that should be digits to `value`, with no branch on how many there are. Returns 0 if
// they are.
inline uint64_t AppendDigits(const char* text, uint32_t size, uint64_t& value) {
  uint64_t others = 0;
#pragma GCC unroll 3
  for (int word = 0; word < 3; ++word) {
    const uint32_t taken = std::min(size, 8U);
    const uint32_t half_shift = 32 - 4 * taken;
    const uint64_t digits = (LoadWord(text) ^ kZeroCharacters) << half_shift << half_shift;
    others |= NonDigits(digits);
    value = value * kTenTo[taken] + ValueOfDigits(digits);
    text += taken;
    size -= taken;
  }
  return others | size;
}

[[gnu::always_inline]] inline bool ScanCommonNumber(const char* text, uint32_t size, char mark, CommonNumber& number) {
  number.negative = *text == '-';
  text += static_cast<int>(number.negative);
  size -= static_cast<uint32_t>(number.negative);
  if (size - 1 >= 24) return false;

  uint32_t whole = std::min<uint32_t>(size, std::countr_zero(NonDigits(DigitWord(text, 8))) / 8);
  if (whole == 0 || ((*text == '0') & (whole > 1))) return false;
  number.mantissa = ValueOfDigits(DigitWord(text, whole));
  if (whole == 8) whole = TakeDigits(text + 8, text + size, number.mantissa) - text;
  if (whole == size) return whole <= 19 && number.mantissa >= static_cast<uint64_t>(number.negative);

  const char* fraction = text + whole + 1;
  number.fraction_digits = size - whole - 1;
  if (text[whole] != mark || number.fraction_digits == 0) return false;
  if (size > 20 && !std::string_view(text, size).starts_with(std::string_view("0.0000", size - 19))) return false;
  uint64_t others = 0;
  if (number.fraction_digits <= 8) {
    const uint64_t digits = DigitWord(fraction, number.fraction_digits);
    others = NonDigits(digits);
    number.mantissa = number.mantissa * kTenTo[number.fraction_digits] + ValueOfDigits(digits);
  } else {
    others = AppendDigits(fraction, number.fraction_digits, number.mantissa);
  }
  return others == 0 && number.mantissa >= static_cast<uint64_t>(number.negative);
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

// Parses one column. Each type has a general way that takes every spelling. The common types have quicker ways before
// it, one for groups of rows and one for a value, which may decline anything.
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

  // A bit for each row of the group that starts at `first`.
  uint64_t ValidRows(int64_t first) const {
    if (cells_.null_count > 0) return cells_.validity->data_as<uint64_t>()[first / kGroupRows];
    return ~uint64_t{0} >> std::max<int64_t>(0, first + kGroupRows - cells_.count);
  }

  // Calls `fits(row)` for each row that is not NULL, until it returns false.
  template <typename Fits>
  Status EachRow(Fits fits) const {
    for (int64_t first = 0; first < cells_.count; first += kGroupRows) {
      for (uint64_t left = ValidRows(first); left != 0; left &= left - 1) {
        const int64_t row = first + std::countr_zero(left);
        if (!fits(row)) return Misfit(row);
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

  // `group(rows, values)` is like the functions in parse_vector.h.
  // `quick(text, size, value)` is inlined in the loop, and `general(text, value)` has the last word.
  template <typename Value, typename Group, typename Quick, typename General>
  Parsed Values(Group group, Quick quick, General general) const {
    constexpr int kLeastForGroup = 12;
    const int64_t count = cells_.count;
    ARROW_ASSIGN_OR_RAISE(
        std::shared_ptr<arrow::ResizableBuffer> buffer,
        arrow::AllocateResizableBuffer(arrow::bit_util::RoundUpToMultipleOf64(count) * sizeof(Value)));
    const auto by_general = [&] [[gnu::noinline]] (int64_t row, Value& value) {
      return general(Trimmed(cells_[row]), value);
    };
    bool groups_pay = true;
    for (int64_t first = 0; first < count; first += kGroupRows) {
      const CellGroup rows{cells_.text, cells_.begins + first, cells_.sizes + first};
      Value* values = buffer->mutable_data_as<Value>() + first;
      uint64_t left = ValidRows(first);
      if (groups_pay && (cells_.null_count == 0 || std::popcount(left) >= kLeastForGroup)) {
        const uint64_t taken = group(rows, values);
        groups_pay = taken != 0;
        left &= ~taken;
      }
      if (left == ValidRows(first) && cells_.null_count > 0) std::fill_n(values, kGroupRows, Value{});
      for (; left != 0; left &= left - 1) {
        const int i = std::countr_zero(left);
        if (quick(rows.text + rows.begins[i], rows.sizes[i], values[i])) [[likely]]
          continue;
        if (!by_general(first + i, values[i])) return Misfit(first + i);
      }
    }
    ARROW_RETURN_NOT_OK(buffer->Resize(count * sizeof(Value), /*shrink_to_fit=*/false));
    return Finish({std::move(buffer)});
  }

  template <typename Value, typename Quick, typename General>
  Parsed Values(Quick quick, General general) const {
    return Values<Value>([](const CellGroup&, Value*) { return uint64_t{0}; }, quick, general);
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

  // Integers and decimals: the value times 10^scale, of at most `precision` digits and within the range of Int.
  template <typename Int>
  Parsed ScaledNumbers(int precision, int scale) const {
    const NumberForm form{
        rules_.spelling.decimal, scale,
        static_cast<int64_t>(std::min<__int128>(kTenTo[std::min(precision, 18)] - 1, std::numeric_limits<Int>::max())),
        std::numeric_limits<Int>::is_signed};
    return Values<Int>(
        [form](const CellGroup& rows, Int* values) {
          if constexpr (std::is_same_v<Int, int64_t>) return ParseShortNumbers(rows, form, values);
          std::array<int64_t, kGroupRows> wide;
          const uint64_t taken = ParseShortNumbers(rows, form, wide.data());
          if (taken != 0) std::ranges::copy(wide, values);
          return taken;
        },
        [form] [[gnu::always_inline]] (const char* text, uint32_t size, Int& value) {
          CommonNumber number;
          if (!ScanCommonNumber(text, size, form.mark, number)) return false;
          const uint32_t shift = form.scale - number.fraction_digits;
          int64_t magnitude = 0;
          if (shift > 18 || __builtin_mul_overflow(number.mantissa, kTenTo[shift], &magnitude)) return false;
          const int64_t sign = -static_cast<int64_t>(number.negative);
          value = static_cast<Int>((magnitude ^ sign) - sign);
          return magnitude <= form.largest && (form.is_signed || !number.negative);
        },
        [&](std::string_view text, Int& value) { return NarrowExactly(ScanScaled(text, precision, scale), value); });
  }

  template <typename Int>
  Parsed Integers() const {
    return ScaledNumbers<Int>(20, 0);
  }

  template <typename Int>
  Parsed Decimals() const {
    return ScaledNumbers<Int>(As<arrow::DecimalType>().precision(), As<arrow::DecimalType>().scale());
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
    return Values<Float>(
        [mark = rules_.spelling.decimal] [[gnu::always_inline]] (const char* text, uint32_t size, Float& value) {
          CommonNumber number;
          double magnitude = 0;
          if (!std::is_same_v<Float, double> || !ScanCommonNumber(text, size, mark, number) ||
              !ClearlyRoundTrips(number.mantissa, -static_cast<int>(number.fraction_digits), magnitude)) {
            return false;
          }
          value = std::bit_cast<double>(std::bit_cast<uint64_t>(magnitude) | (uint64_t{number.negative} << 63));
          return true;
        },
        [this](std::string_view text, Float& value) {
          if (WrittenNumber number; ScanAsNumber(text, number)) return RoundTrip(number, value);
          const std::optional<double> special = ScanNonFinite(text, rules_.guessed);
          value = static_cast<Float>(special.value_or(0));
          return special.has_value();
        });
  }

  Parsed Dates() const {
    const bool iso = rules_.spelling.date_format.empty();
    return Values<int32_t>(
        [iso](const CellGroup& rows, int32_t* days) { return iso ? ParseCommonDates(rows, days) : 0; },
        [iso](const char* text, uint32_t size, int32_t& days) { return iso && size == 10 && CommonDate(text, days); },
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
  void CopyTexts(int32_t* __restrict offsets, uint8_t* __restrict bytes) const {
    const char* text = cells_.text;
    const uint32_t* begins = cells_.begins;
    const uint32_t* sizes = cells_.sizes;
    const int64_t count = cells_.count;
    uint32_t total = 0;
#pragma GCC unroll 4
    for (int64_t row = 0; row < count; ++row) {
      offsets[row] = static_cast<int32_t>(total);
      std::memcpy(bytes + total, text + begins[row], kWidth == 0 ? sizes[row] : kWidth);
      total += sizes[row];
    }
    offsets[count] = static_cast<int32_t>(total);
  }

  Parsed Texts() const {
    uint32_t total = 0;
    uint32_t size_bits = 0;
    for (int64_t first = 0; first < cells_.count; first += kGroupRows) {
      for (const uint32_t size : std::span<const uint32_t, kGroupRows>(cells_.sizes + first, kGroupRows)) {
        total += size;
        size_bits |= size;
      }
    }
    ARROW_ASSIGN_OR_RAISE(std::shared_ptr<arrow::Buffer> offset_buffer, arrow::AllocateBuffer((cells_.count + 1) * 4));
    auto* offsets = offset_buffer->mutable_data_as<int32_t>();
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
  std::vector<uint32_t> begins(arrow::bit_util::RoundUpToMultipleOf64(count));
  std::vector<uint32_t> sizes(begins.size());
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
    ARROW_ASSIGN_OR_RAISE(cells.validity, arrow::AllocateEmptyBitmap(std::ssize(begins)));
    arrow::internal::CopyBitmap(text.null_bitmap_data(), text.offset(), count, cells.validity->mutable_data(), 0);
  }
  int64_t misfit = 0;
  ARROW_ASSIGN_OR_RAISE(const auto data, ParseCells(cells, type, {spelling}, misfit));
  return arrow::MakeArray(data);
}

}  // namespace towline
