#include "connectors/postgres/conform.h"

#include <arrow/array/builder_binary.h>
#include <simdutf.h>

#include <algorithm>
#include <cstdlib>

#include "connectors/postgres/array_text.h"
#include "connectors/postgres/numeric.h"
#include "connectors/postgres/odd_values.h"
#include "connectors/postgres/table.h"
#include "types/cast.h"
#include "types/parse_number.h"
#include "types/render.h"

namespace towline::postgres {
namespace {

constexpr int kMicroDigits = 6;
constexpr int32_t kFirstDay = -2'440'588;    // 4714-11-24 BC
constexpr int32_t kLastDay = 2'145'042'905;  // 5874897-12-31

bool IsText(const Type& type) { return type->id() == arrow::Type::STRING; }

bool IsTemporalKind(Kind kind) {
  return kind == Kind::kDate || kind == Kind::kTime || kind == Kind::kTimestamp || kind == Kind::kTimestampTz;
}

// The type in which values are handed to the encoder.
Type CarrierOf(const Type& from, const PgType& to) {
  if (to.kind == Kind::kJson || to.kind == Kind::kJsonb) return arrow::utf8();
  if (IsText(from) && HasOddValues(to)) return arrow::utf8();
  if (to.kind == Kind::kArray) {
    if (from->id() != arrow::Type::LIST) return arrow::utf8();
    return arrow::list(to.element->kind == Kind::kArray ? arrow::utf8()
                                                        : CarrierOf(from->field(0)->type(), *to.element));
  }
  if (to.kind == Kind::kNumeric && !DigitsOf(to)) {
    if (arrow::is_integer(from->id())) return DecimalType(20, 0);
    const auto* decimal = dynamic_cast<const arrow::DecimalType*>(from.get());
    if (decimal != nullptr && decimal->precision() <= 38 && decimal->scale() >= 0 && decimal->scale() <= 38)
      return from;
  }
  return ArrowTypeOf(to);
}

Status RefuseValue(const Column& column, int64_t row, std::string_view reason) {
  ARROW_ASSIGN_OR_RAISE(const auto text, RenderColumn(column->Slice(row, 1)));
  return BadData("{} {}", Excerpt(text->GetView(0)), reason);
}

// `fits` takes a T: a number, or a string_view for text.
template <typename T, typename Fits>
Status CheckEach(const Column& column, std::string_view reason, Fits fits) {
  const auto value = [&, numbers = column->data()->GetValues<int32_t>(1)](int64_t row) -> T {
    if constexpr (std::is_same_v<T, std::string_view>) {
      return {column->data()->GetValues<char>(2, 0) + numbers[row],
              static_cast<size_t>(numbers[row + 1] - numbers[row])};
    } else {
      return column->data()->GetValues<T>(1)[row];
    }
  };
  for (int64_t row = 0, count = column->length(); row < count; ++row) {
    if (!fits(value(row)) && column->IsValid(row)) [[unlikely]]
      return RefuseValue(column, row, reason);
  }
  return Status::OK();
}

// The place of a number's last digit that is not zero: 2 for "1.250", -2 for "1200" and "12e2".
int64_t DecimalPlaces(std::string_view number) {
  const size_t mantissa_end = std::min(number.find_first_of("eE"), number.size());
  const size_t last = number.substr(0, mantissa_end).find_last_of("123456789");
  if (last == std::string_view::npos) return std::numeric_limits<int32_t>::min();
  const size_t point = std::min(number.find('.'), number.find_last_of("0123456789", mantissa_end) + 1);
  const auto digits = [&](size_t from, size_t to) {
    return std::ranges::count_if(number.substr(from, to - from), [](char c) { return c >= '0' && c <= '9'; });
  };
  const std::string exponent(number.substr(std::min(mantissa_end + 1, number.size())));
  return (last > point ? digits(point, last + 1) : -digits(last + 1, point)) -
         std::clamp<int64_t>(std::strtoll(exponent.c_str(), nullptr, 10), -1'000'000, 1'000'000);
}

Status CheckDecimalPlaces(const Column& text, int most) {
  return CheckEach<std::string_view>(text, fmt::format("would be rounded to {} decimals", most),
                                     [=](std::string_view number) { return DecimalPlaces(number) <= most; });
}

// The server passes over a comma wherever it stands, and so takes 1,50 for 150.
Status CheckMoney(const Column& text) {
  const auto commas_set_thousands_apart = [](std::string_view value) {
    if (!value.contains(',')) return true;
    std::string bare(value);
    std::erase_if(bare, [](char c) { return std::string_view("$() ").contains(c); });
    WrittenNumber number;
    return ScanNumber(bare, '.', /*grouped=*/true, number);
  };
  ARROW_RETURN_NOT_OK(CheckEach<std::string_view>(text, "needs a decimal point", commas_set_thousands_apart));
  return CheckDecimalPlaces(text, 2);
}

// For text in which any digits after a point are a fraction of a second.
Status CheckFractions(const Column& text, int most) {
  return CheckEach<std::string_view>(
      text, fmt::format("would be rounded to {} decimals of a second", most), [=](std::string_view value) {
        for (size_t point = value.find('.'); point != std::string_view::npos; point = value.find('.', point + 1)) {
          const std::string_view fraction =
              value.substr(point + 1, value.find_first_not_of("0123456789", point + 1) - point - 1);
          if (fraction.find_first_not_of('0', most) != std::string_view::npos) return false;
        }
        return true;
      });
}

// The smallest field, from 0 for years to 5 for seconds, that is not zero in an interval's text. It knows the server's
// spelling ("1 year 2 mons -3 days +04:05:06") and ISO 8601, and takes anything else to have seconds.
int SmallestIntervalField(std::string_view text) {
  constexpr int kSeconds = 5;
  const bool iso = text.starts_with('P');
  bool in_time = false;
  int colons = 0;
  int smallest = 0;
  for (size_t start = 0; (start = text.find_first_of("0123456789T", start)) != std::string_view::npos;) {
    if (text[start] == 'T') {
      in_time = true;
      ++start;
      continue;
    }
    const size_t end = std::min(text.find_first_not_of("0123456789", start), text.size());
    const std::string_view rest = text.substr(end);
    const auto unit_is = [&](char letter, std::string_view word) {
      return iso ? rest.starts_with(letter) : rest.starts_with(word);
    };
    int field = kSeconds;
    if (unit_is('Y', " year")) field = 0;
    if (unit_is('M', " mon")) field = in_time ? 4 : 1;
    if (unit_is('D', " day")) field = 2;
    if (unit_is('H', ":")) field = 3 + colons++;
    const std::string_view number = text.substr(start, end - start);
    const bool whole_years = field == 1 && number.size() < 10 && std::stoi(std::string(number)) % 12 == 0;
    if (number.find_first_not_of('0') != std::string_view::npos && !whole_years) smallest = std::max(smallest, field);
    start = end;
  }
  return std::min(smallest, kSeconds);
}

// "interval year to month" drops days and hours, and so on.
Status CheckIntervalFields(const Column& text, int32_t fields) {
  int kept = std::ssize(kIntervalFieldBits) - 1;
  while (kept > 0 && (fields & kIntervalFieldBits[kept]) == 0) --kept;
  return CheckEach<std::string_view>(text, "may have smaller units than the column keeps",
                                     [=](std::string_view value) { return SmallestIntervalField(value) <= kept; });
}

Status CheckText(const Column& column, const PgType& to) {
  const auto& text = static_cast<const arrow::StringArray&>(*column);
  const std::string_view all(text.data()->GetValues<char>(2, 0) + text.value_offset(0), text.total_values_length());
  if (all.contains('\0')) {
    ARROW_RETURN_NOT_OK(CheckEach<std::string_view>(
        column, "holds a NUL character, which PostgreSQL cannot store in text; a bytea column can",
        [](std::string_view value) { return !value.contains('\0'); }));
  }
  if (to.kind == Kind::kMoney) return CheckMoney(column);
  if (const auto digits = DigitsOf(to)) return CheckDecimalPlaces(column, digits->scale);
  switch (to.base) {
    case kBpcharOid:
    case kVarcharOid: {
      if (to.modifier < 4) break;
      // The server refuses a long value too, but cuts one that ends in blanks.
      const size_t most = to.modifier - 4;
      return CheckEach<std::string_view>(
          column, fmt::format("is too long for {} characters", most), [=](std::string_view value) {
            return value.size() <= most || simdutf::count_utf8(value.data(), value.size()) <= most;
          });
    }
    case kNameOid:
      return CheckEach<std::string_view>(column, "is too long for a name",
                                         [](std::string_view value) { return value.size() <= kMostNameBytes; });
    case kCharOid:
      return CheckEach<std::string_view>(column, "is more than one byte", [](std::string_view value) {
        return value.size() <= 1 || (value.size() == 4 && value[0] == '\\');
      });
    case kIntervalOid:
      ARROW_RETURN_NOT_OK(CheckFractions(column, std::min(to.modifier & 0xFFFF, kMicroDigits)));
      return to.modifier < 0 ? Status::OK() : CheckIntervalFields(column, to.modifier >> 16);
    case kTimeTzOid:
    case kTsRangeOid:
    case kTsTzRangeOid:
      return CheckFractions(column, to.modifier < 0 ? kMicroDigits : to.modifier);
    default:
      break;
  }
  return Status::OK();
}

Status CheckTemporal(const Column& column, const PgType& to) {
  constexpr std::string_view kOutside = "is outside PostgreSQL's calendar";
  if (to.kind == Kind::kDate) {
    return CheckEach<int32_t>(column, kOutside, [](int32_t day) { return day >= kFirstDay && day <= kLastDay; });
  }
  ARROW_RETURN_NOT_OK(
      CheckEach<int64_t>(column, kOutside, [](int64_t micros) { return micros >= kFirstDay * kDayMicros; }));
  if (to.modifier < 0 || to.modifier >= kMicroDigits) return Status::OK();
  const auto step = static_cast<int64_t>(kTenToThe[kMicroDigits - to.modifier]);
  return CheckEach<int64_t>(column, fmt::format("would be rounded to {} decimals of a second", to.modifier),
                            [=](int64_t micros) { return micros % step == 0; });
}

// The server would take "today", drop a date's time of day and ignore a timestamp's offset. So we parse all but the
// odd values, and spell them again.
Result<Column> RespellTemporal(const arrow::StringArray& text, const PgType& to) {
  std::vector<OddValue> odd_values;
  arrow::StringBuilder plain;
  for (int64_t row = 0; row < text.length(); ++row) {
    const bool odd = text.IsValid(row) && IsOddValueText(to.kind, text.GetView(row));
    if (odd) odd_values.push_back({row, text.GetString(row)});
    ARROW_RETURN_NOT_OK(odd || text.IsNull(row) ? plain.AppendNull() : plain.Append(text.GetView(row)));
  }
  ARROW_ASSIGN_OR_RAISE(Column values, plain.Finish());
  ARROW_ASSIGN_OR_RAISE(values, CastExact(values, ArrowTypeOf(to)));
  ARROW_RETURN_NOT_OK(CheckTemporal(values, to));
  return RenderWithOddValues(values, odd_values);
}

Result<Column> ConformList(const arrow::ListArray& lists, const PgType& element) {
  const int32_t first = lists.value_offset(0);
  Column values = lists.values()->Slice(first, lists.value_offset(lists.length()) - first);
  if (element.kind == Kind::kArray && !IsText(values->type())) return BadData("nested lists need a json column");
  ARROW_ASSIGN_OR_RAISE(values, Conform(values, element));
  std::vector<int32_t> offsets(lists.offset() + lists.length() + 1);
  for (int64_t row = 0; row <= lists.length(); ++row) offsets[lists.offset() + row] = lists.value_offset(row) - first;
  return std::make_shared<arrow::ListArray>(arrow::list(values->type()), lists.length(),
                                            arrow::Buffer::FromVector(std::move(offsets)), values, lists.null_bitmap(),
                                            lists.null_count(), lists.offset());
}

// Text for an array is the server's own, or JSON as a list is written in a text file.
Result<Column> ConformArrayText(const Column& column, const PgType& to) {
  const auto& text = static_cast<const arrow::StringArray&>(*column);
  const auto is_json = [](std::optional<std::string_view> value) {
    return value && value->starts_with('[') && value->ends_with(']');
  };
  if (std::any_of(text.begin(), text.end(), is_json)) {
    ARROW_ASSIGN_OR_RAISE(Column lists, CastExact(column, ArrowTypeOf(to)));
    ARROW_ASSIGN_OR_RAISE(lists, Conform(lists, to));
    return RenderArrays(static_cast<const arrow::ListArray&>(*lists), to.element->delimiter);
  }
  const PgType& element = *to.element;
  if (element.modifier >= 0 || element.base == kNameOid || element.base == kIntervalOid ||
      IsTemporalKind(element.kind)) {
    ARROW_ASSIGN_OR_RAISE(const Column elements, ElementsOfArrays(text, element.delimiter));
    ARROW_RETURN_NOT_OK(Conform(elements, element));
  }
  return column;
}

}  // namespace

bool ConformsToBinary(const Type& from, const PgType& to) {
  const Type carrier = CarrierOf(from, to);
  if (carrier->id() == arrow::Type::LIST) {
    return to.element->kind != Kind::kArray && ConformsToBinary(from->field(0)->type(), *to.element);
  }
  return !IsText(carrier) || to.kind == Kind::kText || to.kind == Kind::kJson || to.kind == Kind::kJsonb;
}

Result<Column> Conform(const Column& column, const PgType& to) {
  const Type carrier = CarrierOf(column->type(), to);
  if (carrier->id() == arrow::Type::LIST) {
    return ConformList(static_cast<const arrow::ListArray&>(*column), *to.element);
  }
  ARROW_ASSIGN_OR_RAISE(Column values, CastExact(column, carrier));
  if (values->null_count() == values->length()) return values;
  if (!IsText(carrier)) {
    if (IsTemporalKind(to.kind)) ARROW_RETURN_NOT_OK(CheckTemporal(values, to));
    return values;
  }
  if (IsTemporalKind(to.kind)) return RespellTemporal(static_cast<const arrow::StringArray&>(*values), to);
  ARROW_RETURN_NOT_OK(CheckText(values, to));
  return to.kind == Kind::kArray ? ConformArrayText(values, to) : values;
}

}  // namespace towline::postgres
