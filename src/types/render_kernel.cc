#include "types/render_kernel.h"

#include <arrow/util/bit_util.h>
#include <arrow/util/decimal.h>

#include "types/canonical.h"
#include "types/render_digits.h"
#include "types/render_short.h"

namespace towline::render {
namespace {

using arrow::ArrayData;
using arrow::TimeUnit;
using Id = arrow::Type;

constexpr int64_t kNanosPerSecond = 1'000'000'000;

uint64_t AllRows(const Cells& cells) { return ~uint64_t{0} >> (Cells::kMostRows - cells.cursors.size()); }

uint64_t ValidRows(const ArrayData& column, const Cells& cells) {
  const uint64_t all = AllRows(cells);
  if (column.buffers[0] == nullptr) return column.type->id() == Id::NA ? 0 : all;
  const int64_t first = column.offset + cells.first_row;
  const uint8_t* bytes = column.buffers[0]->data() + first / 8;
  const int64_t bytes_left = column.buffers[0]->size() - first / 8;
  unsigned __int128 bits = 0;
  if (bytes_left >= 16) {
    std::memcpy(&bits, bytes, 16);
  } else {
    std::memcpy(&bits, bytes, bytes_left);
  }
  return static_cast<uint64_t>(bits >> (first % 8)) & all;
}

// `put(i, out)` writes the value in row `first_row + i`, and returns its end.
template <typename Put>
[[gnu::flatten]] void WriteRows(uint64_t rows, const Cells& cells, Put put) {
  // Copies, because a write through a char pointer could change them as far as the compiler knows.
  char** const cursors = cells.cursors.data();
  const char terminator = cells.terminator;
  for (; rows != 0; rows &= rows - 1) {
    const int i = std::countr_zero(rows);
    char* const end = put(i, cursors[i]);
    *end = terminator;
    cursors[i] = end + 1;
  }
}

// The values from `first_row` on. Buffers from files may be unaligned.
template <typename Value>
auto ValuesOf(const ArrayData& column, const Cells& cells) {
  return [values = column.buffers[1]->data() + (column.offset + cells.first_row) * sizeof(Value)](size_t i) {
    Value value;
    std::memcpy(static_cast<void*>(&value), values + i * sizeof(Value), sizeof(Value));
    return value;
  };
}

// `put(value, out)` writes a value and returns its end.
template <typename Value, typename Put>
void WriteValues(const ArrayData& column, const Cells& cells, Put put) {
  WriteRows(WriteNullCells(column, cells), cells,
            [put, value = ValuesOf<Value>(column, cells)](int i, char* out) { return put(value(i), out); });
}

bool WorthVectors(uint64_t rows, const Cells& cells) {
  return cells.cursors.size() == Cells::kMostRows && std::cmp_greater_equal(std::popcount(rows), Cells::kMostRows / 4);
}

// As WriteValues, after the vector code has had its turn. `narrow(value)` is the value, or any that is not short.
template <typename Value, typename Narrow, typename Put>
void WriteNumbers(const ArrayData& column, const Cells& cells, int scale, Narrow narrow, Put put) {
  const auto value = ValuesOf<Value>(column, cells);
  uint64_t rows = WriteNullCells(column, cells);
  if (WorthVectors(rows, cells) && scale <= kMostShortScale &&
      Magnitude(narrow(value(std::countr_zero(rows)))) < kEightDigits) {
    std::array<int64_t, Cells::kMostRows> numbers;
    for (size_t i = 0; i < numbers.size(); ++i) numbers[i] = narrow(value(i));
    rows = WriteShortNumbers(numbers.data(), scale, rows, cells);
  }
  WriteRows(rows, cells, [put, value](int i, char* out) { return put(value(i), out); });
}

void WriteNulls(const ArrayData& column, const Cells& cells) { WriteNullCells(column, cells); }

void WriteBooleans(const ArrayData& column, const Cells& cells) {
  const uint8_t* bits = column.buffers[1]->data();
  const int64_t first = column.offset + cells.first_row;
  WriteRows(WriteNullCells(column, cells), cells, [=](int i, char* out) {
    const size_t bit = arrow::bit_util::GetBit(bits, first + i) ? 1 : 0;
    std::memcpy(out, &"false\0\0\0true\0\0\0"[8 * bit], 8);
    return out + 5 - bit;
  });
}

template <typename Integer>
void WriteIntegers(const ArrayData& column, const Cells& cells) {
  if constexpr (std::is_same_v<Integer, uint64_t>) {
    WriteNumbers<Integer>(
        column, cells, 0, [](uint64_t value) -> int64_t { return std::min(value, kEightDigits); },
        [](uint64_t value, char* out) { return PutUnsigned(value, out); });
  } else {
    WriteNumbers<Integer>(
        column, cells, 0, [](int64_t value) { return value; },
        [](int64_t value, char* out) { return PutSigned(value, out); });
  }
}

template <typename Float>
void WriteFloats(const ArrayData& column, const Cells& cells) {
  const auto value = ValuesOf<Float>(column, cells);
  uint64_t rows = WriteNullCells(column, cells);
  if (std::is_same_v<Float, double> && WorthVectors(rows, cells)) {
    std::array<double, Cells::kMostRows> numbers;
    for (size_t i = 0; i < numbers.size(); ++i) numbers[i] = value(i);
    rows = WriteModestDoubles(numbers.data(), rows, cells);
  }
  WriteRows(rows, cells, [value, mark = cells.decimal](int i, char* out) { return PutFloat(value(i), mark, out); });
}

[[gnu::noinline]] char* PutLongDecimal(const arrow::Decimal256& value, int scale, char mark, char* out) {
  std::string digits = value.ToIntegerString();
  if (value.IsNegative()) digits.erase(0, 1);
  if (std::ssize(digits) <= scale) digits.insert(0, scale + 1 - digits.size(), '0');
  if (scale > 0) digits.insert(digits.size() - scale, 1, mark);
  return PutWord(digits, PutSign(value.IsNegative(), out));
}

// A decimal is `Words` 64-bit words, the lowest first.
template <size_t Words>
void WriteDecimals(const ArrayData& column, const Cells& cells) {
  using Value = std::array<int64_t, Words>;
  const int scale = static_cast<const arrow::DecimalType&>(*column.type).scale();
  static constexpr auto kIsOneWord = [](const Value& words) {
    bool one = true;
    for (size_t i = 1; i < Words; ++i) one &= words[i] == words[0] >> 63;
    return one;
  };
  const auto narrow = [](const Value& words) { return kIsOneWord(words) ? words[0] : INT64_MAX; };
  WriteNumbers<Value>(column, cells, scale, narrow, [scale, mark = cells.decimal](const Value& words, char* out) {
    if (!kIsOneWord(words) || scale >= std::ssize(kPowersOfTen)) [[unlikely]] {
      std::array<uint64_t, 4> wide;
      for (size_t i = 0; i < wide.size(); ++i) wide[i] = i < Words ? words[i] : words[Words - 1] >> 63;
      return PutLongDecimal(arrow::Decimal256(wide), scale, mark, out);
    }
    if (scale == 0) return PutSigned(words[0], out);
    return PutScaled(Magnitude(words[0]), scale, mark, PutSign(words[0] < 0, out));
  });
}

// DuckDB's files hold an infinite date or timestamp as the largest count, or its negative.
template <typename Count>
bool IsInfinite(Count count) {
  return Magnitude(count) == std::numeric_limits<Count>::max();
}

char* PutInfinity(bool negative, char* out) { return PutWord("infinity", PutSign(negative, out)); }

void WriteDates(const ArrayData& column, const Cells& cells) {
  WriteValues<int32_t>(column, cells, [](int32_t days, char* out) {
    if (IsNearDay(days)) [[likely]]
      return PutNearDate(days, out);
    return IsInfinite(days) ? PutInfinity(days < 0, out) : PutEra(days, PutDate(days, out));
  });
}

template <int64_t PerSecond>
void WriteTimestamps(const ArrayData& column, const Cells& cells) {
  const bool zoned = !static_cast<const arrow::TimestampType&>(*column.type).timezone().empty();
  WriteValues<int64_t>(column, cells, [zoned](int64_t ticks, char* out) {
    // In nanoseconds the largest count is a moment in 2262, which pandas uses as one.
    if (PerSecond != kNanosPerSecond && IsInfinite(ticks)) [[unlikely]]
      return PutInfinity(ticks < 0, out);
    const auto [days, rest] = DivideDown(ticks, PerSecond * kSecondsPerDay);
    const auto of_day = static_cast<uint64_t>(rest);
    out = PutDate(days, out);
    *out = ' ';
    out = PutClock(of_day / PerSecond, of_day % PerSecond * (kNanosPerSecond / PerSecond), out + 1);
    return PutEra(days, zoned ? PutWord("+00", out) : out);
  });
}

template <uint64_t PerSecond>
void WriteTimes(const ArrayData& column, const Cells& cells) {
  WriteValues<int64_t>(column, cells, [](int64_t ticks, char* out) {
    const uint64_t seconds = Magnitude(ticks) / PerSecond;
    const uint32_t nanoseconds = Magnitude(ticks) % PerSecond * (kNanosPerSecond / PerSecond);
    out = PutSign(ticks < 0, out);
    // A file may hold a time outside the day. It keeps its hours.
    if (seconds >= 100 * 3600) out = PutUnsigned(seconds / (100 * 3600), out);
    return PutClock(seconds % (100 * 3600), nanoseconds, out);
  });
}

// ISO 8601, with a sign on each part as PostgreSQL has it: P1Y2M-3DT4H5M6.5S.
[[gnu::noinline]] char* PutPeriod(int32_t months, int32_t days, int64_t ticks, int64_t per_second, char* out) {
  const auto part = [&](int64_t number, std::string_view letter) {
    if (number != 0) out = PutWord(letter, PutSigned(number, out));
  };
  *out++ = 'P';
  part(months / 12, "Y");
  part(months % 12, "M");
  part(days, "D");
  if (ticks == 0) return months == 0 && days == 0 ? PutWord("T0S", out) : out;
  *out++ = 'T';
  part(ticks / per_second / 3600, "H");
  part(ticks / per_second / 60 % 60, "M");
  const uint64_t rest = Magnitude(ticks) % (60 * per_second);
  if (rest == 0) return out;
  out = PutUnsigned(rest / per_second, PutSign(ticks < 0, out));
  return PutWord("S", PutFraction(rest % per_second * (kNanosPerSecond / per_second), out));
}

void WriteDurations(const ArrayData& column, const Cells& cells) {
  const int64_t per_second = kPowersOfTen[3 * static_cast<const arrow::DurationType&>(*column.type).unit()];
  WriteValues<int64_t>(column, cells,
                       [=](int64_t ticks, char* out) { return PutPeriod(0, 0, ticks, per_second, out); });
}

void WriteIntervals(const ArrayData& column, const Cells& cells) {
  using Interval = arrow::MonthDayNanoIntervalType::MonthDayNanos;
  WriteValues<Interval>(column, cells, [](const Interval& value, char* out) {
    return PutPeriod(value.months, value.days, value.nanoseconds, kNanosPerSecond, out);
  });
}

void WriteUuids(const ArrayData& column, const Cells& cells) {
  WriteValues<std::array<char, 16>>(column, cells, [](const std::array<char, 16>& bytes, char* out) {
    const char* next = bytes.data();
    for (const size_t group : {4, 2, 2, 2, 6}) {
      out = PutWord("-", PutHex({next, group}, out));
      next += group;
    }
    return out - 1;
  });
}

}  // namespace

uint64_t WriteNullCells(const ArrayData& column, const Cells& cells) {
  char** const cursors = cells.cursors.data();
  const char terminator = cells.terminator;
  const uint64_t valid = ValidRows(column, cells);
  const uint64_t nulls = AllRows(cells) & ~valid;
  for (uint64_t rows = cells.null_text.empty() ? 0 : nulls; rows != 0; rows &= rows - 1) {
    char*& cursor = cursors[std::countr_zero(rows)];
    cursor = PutWord(cells.null_text, cursor);
  }
  for (uint64_t rows = nulls; rows != 0; rows &= rows - 1) *cursors[std::countr_zero(rows)]++ = terminator;
  return valid;
}

std::optional<Kernel> KernelFor(const arrow::DataType& type) {
  constexpr std::string_view kNumber = "0123456789-";
  constexpr std::string_view kFloat = "0123456789-+eNaInfity";
  constexpr std::string_view kMoment = "0123456789-+:. BCinfty";
  constexpr std::string_view kPeriod = "0123456789-.PYMDTHS";
  switch (type.id()) {
    case Id::NA:
      return Kernel{0, "", WriteNulls};
    case Id::BOOL:
      return Kernel{5, "truefals", WriteBooleans};
    case Id::INT8:
      return Kernel{4, kNumber, WriteIntegers<int8_t>};
    case Id::INT16:
      return Kernel{6, kNumber, WriteIntegers<int16_t>};
    case Id::INT32:
      return Kernel{11, kNumber, WriteIntegers<int32_t>};
    case Id::INT64:
      return Kernel{20, kNumber, WriteIntegers<int64_t>};
    case Id::UINT8:
      return Kernel{3, kNumber, WriteIntegers<uint8_t>};
    case Id::UINT16:
      return Kernel{5, kNumber, WriteIntegers<uint16_t>};
    case Id::UINT32:
      return Kernel{10, kNumber, WriteIntegers<uint32_t>};
    case Id::UINT64:
      return Kernel{20, kNumber, WriteIntegers<uint64_t>};
    case Id::FLOAT:
      return Kernel{19, kFloat, WriteFloats<float>};
    case Id::DOUBLE:
      return Kernel{24, kFloat, WriteFloats<double>};
    case Id::DECIMAL64:
      return Kernel{22, kNumber, WriteDecimals<1>};
    case Id::DECIMAL128:
      return Kernel{42, kNumber, WriteDecimals<2>};
    case Id::DECIMAL256:
      return Kernel{80, kNumber, WriteDecimals<4>};
    case Id::DATE32:
      return Kernel{16, kMoment, WriteDates};
    case Id::TIME64: {
      const bool micro = static_cast<const arrow::TimeType&>(type).unit() == TimeUnit::MICRO;
      return Kernel{24, kMoment, micro ? WriteTimes<1'000'000> : WriteTimes<kNanosPerSecond>};
    }
    case Id::TIMESTAMP: {
      constexpr std::array kByUnit = {WriteTimestamps<1>, WriteTimestamps<1000>, WriteTimestamps<1'000'000>,
                                      WriteTimestamps<kNanosPerSecond>};
      return Kernel{36, kMoment, kByUnit[static_cast<const arrow::TimestampType&>(type).unit()]};
    }
    case Id::DURATION:
      return Kernel{32, kPeriod, WriteDurations};
    case Id::INTERVAL_MONTH_DAY_NANO:
      return Kernel{60, kPeriod, WriteIntervals};
    default:
      if (IsUuid(type)) return Kernel{36, "0123456789abcdef-", WriteUuids};
      return std::nullopt;
  }
}

}  // namespace towline::render
