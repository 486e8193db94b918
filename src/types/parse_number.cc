#include "types/parse_number.h"

#include <arrow/util/string.h>
#include <fast_float/fast_float.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <limits>
#include <string>

#include "types/parse_digits.h"

namespace towline {
namespace {

using parse::IsDigit;
using parse::TakeDigits;

size_t GroupMarkSize(std::string_view rest, char decimal) {
  if (rest.empty() || rest[0] == decimal) return 0;
  for (const std::string_view mark : {",", ".", " ", "'", "\u00A0", "\u202F", "\u2019"}) {
    if (rest.starts_with(mark)) return mark.size();
  }
  return 0;
}

// Takes the groups of three digits that follow a number's first digits, all after the same mark.
const char* TakeGroups(const char* at, const char* end, char decimal, WrittenNumber& number) {
  const std::string_view mark(at, GroupMarkSize({at, end}, decimal));
  while (!mark.empty() && std::string_view(at, end).starts_with(mark)) {
    const char* group = at + mark.size();
    if (TakeDigits(group, end, number.mantissa) - group != 3) break;
    at = group + 3;
    number.whole_digits += 3;
    number.grouped = true;
  }
  return at;
}

// A number as digits times 10^exponent, with no zero at either end of the digits.
struct Significand {
  std::string digits;
  int64_t exponent = 0;
  bool operator==(const Significand&) const = default;
};

Significand SignificandOf(const WrittenNumber& number) {
  Significand result{.exponent = number.exponent - std::ssize(number.fraction)};
  std::ranges::copy_if(number.whole, std::back_inserter(result.digits), IsDigit);
  result.digits += number.fraction;
  result.digits.erase(0, result.digits.find_first_not_of('0'));
  for (; result.digits.ends_with('0'); ++result.exponent) result.digits.pop_back();
  return result;
}

template <typename Wide>
std::optional<Wide> ScaledTo(const WrittenNumber& number, int precision, int scale) {
  // How many of the digits, with zeros added at the end, stand before the mark once the number is scaled.
  int64_t wanted = std::ranges::count_if(number.whole, IsDigit) + int64_t{number.exponent} + scale;
  Wide value = 0;
  int used = 0;
  for (const std::string_view part : {number.whole, number.fraction}) {
    for (const char digit : part) {
      if (!IsDigit(digit)) continue;
      if (wanted-- <= 0) {
        if (digit != '0') return std::nullopt;
      } else if (used > 0 || digit != '0') {
        if (++used > precision) return std::nullopt;
        value = value * Wide(10) + Wide(digit - '0');
      }
    }
  }
  for (; wanted > 0 && used > 0; --wanted) {
    if (++used > precision) return std::nullopt;
    value = value * Wide(10);
  }
  return number.negative ? -value : value;
}

template <typename Float>
bool RoundTripByPrinting(const WrittenNumber& number, Float& value) {
  constexpr size_t kMostDigits = 800;  // The exact value of a double has fewer.
  const Significand written = SignificandOf(number);
  value = 0;
  if (written.digits.empty()) return true;
  if (written.digits.size() > kMostDigits) return false;
  const std::string text = written.digits + 'e' + std::to_string(written.exponent);
  if (fast_float::from_chars(text.data(), text.data() + text.size(), value).ec != std::errc()) return false;

  const auto prints_the_same = [&](auto... precision) {
    std::array<char, kMostDigits + 16> buffer;
    char* end = std::to_chars(buffer.begin(), buffer.end(), value, std::chars_format::scientific, precision...).ptr;
    WrittenNumber printed;
    return ScanNumber({buffer.data(), end}, '.', false, printed) && SignificandOf(printed) == written;
  };
  return prints_the_same() || prints_the_same(static_cast<int>(written.digits.size()) - 1);
}

}  // namespace

bool WrittenNumber::IsZero() const {
  return mantissa == 0 && (whole_digits + fraction.size() <= 19 || SignificandOf(*this).digits.empty());
}

bool ScanNumber(std::string_view text, char decimal, bool grouped, WrittenNumber& number) {
  if (text.empty()) return false;
  const char* at = text.data();
  const char* end = at + text.size();
  number = {.negative = *at == '-', .plain = *at != '+'};
  at += number.negative || !number.plain;

  const char* whole = at;
  at = TakeDigits(at, end, number.mantissa);
  number.whole_digits = static_cast<int>(at - whole);
  if (at > whole && *whole == '0') {
    number.plain &= at - whole == 1;
    --number.whole_digits;
  } else if (grouped && at > whole && at - whole <= 3) {
    at = TakeGroups(at, end, decimal, number);
  }
  number.whole = {whole, at};

  if (at < end && *at == decimal) {
    const char* fraction = at + 1;
    at = TakeDigits(fraction, end, number.mantissa);
    number.fraction = {fraction, at};
    number.plain &= at > fraction;
  }
  if (number.whole.empty() && number.fraction.empty()) return false;
  if (at == end) return true;

  if ((*at | 0x20) != 'e') return false;
  if (++at == end) return false;
  number.has_exponent = true;
  number.signed_exponent = *at == '-' || *at == '+';
  const char* digits = at + number.signed_exponent;
  uint64_t exponent = 0;
  if (digits == end || end - digits > 8 || TakeDigits(digits, end, exponent) != end) return false;
  number.exponent = *at == '-' ? -static_cast<int>(exponent) : static_cast<int>(exponent);
  return true;
}

std::optional<__int128> Scaled128(const WrittenNumber& number, int precision, int scale) {
  const int64_t shift = int64_t{scale} + number.exponent - std::ssize(number.fraction);
  const int64_t digits = number.whole_digits + std::ssize(number.fraction);
  if (digits > 19 || shift < 0 || shift > 19 || digits + shift > precision) {
    return ScaledTo<__int128>(number, precision, scale);
  }
  const __int128 value = __int128{number.mantissa} * parse::kTenTo[shift];
  return number.negative ? -value : value;
}

std::optional<arrow::BasicDecimal256> Scaled256(const WrittenNumber& number, int precision, int scale) {
  return ScaledTo<arrow::BasicDecimal256>(number, precision, scale);
}

bool ClearlyRoundTrips(uint64_t mantissa, int exponent, double& value) {
  static constexpr auto kFiveTo = [] {
    std::array<uint64_t, 28> powers{1};
    for (size_t i = 1; i < powers.size(); ++i) powers[i] = powers[i - 1] * 5;
    return powers;
  }();
  value = fast_float::integer_times_pow10(mantissa, exponent);
  // Any 15 digits survive a normal double.
  if (mantissa < parse::kTenTo[15]) return mantissa == 0 || std::isnormal(value);
  if (exponent > 0 || -exponent >= std::ssize(kFiveTo)) return false;

  // With value = m * 2^e and k = -exponent, it is within half a unit of the last digit if |m * 5^k - mantissa * 2^s| is
  // below 2^s / 2, where s = -e - k. As the value is the nearest, that difference is below 5^k: 64 bits hold it.
  constexpr uint64_t kHiddenBit = uint64_t{1} << 52;
  const auto bits = std::bit_cast<uint64_t>(value);
  const int s = 1075 - static_cast<int>(bits >> 52) + exponent;
  if (s < 0 || s > 63) return s > 63;
  const uint64_t m = (bits & (kHiddenBit - 1)) | kHiddenBit;
  const auto difference = static_cast<int64_t>(m * kFiveTo[-exponent] - (mantissa << s));
  return 2 * static_cast<uint64_t>(std::abs(difference)) < uint64_t{1} << s;
}

template <typename Float>
bool RoundTrip(const WrittenNumber& number, Float& value) {
  bool certain = false;
  if constexpr (std::is_same_v<Float, double>) {
    const bool few_digits = number.whole_digits + number.fraction.size() <= 19;
    certain = few_digits &&
              ClearlyRoundTrips(number.mantissa, number.exponent - static_cast<int>(number.fraction.size()), value);
  }
  if (!certain && !RoundTripByPrinting(number, value)) return false;
  value = std::copysign(value, static_cast<Float>(-static_cast<int>(number.negative)));
  return true;
}

template bool RoundTrip(const WrittenNumber&, float&);
template bool RoundTrip(const WrittenNumber&, double&);

std::optional<double> ScanNonFinite(std::string_view text, bool guessed) {
  const auto is = [&](std::initializer_list<std::string_view> words) {
    return std::ranges::any_of(words, [&](std::string_view word) {
      return guessed ? text == word : arrow::internal::AsciiEqualsCaseInsensitive(text, word);
    });
  };
  if (is({"NaN", "nan"})) return std::numeric_limits<double>::quiet_NaN();
  const bool negative = text.starts_with('-');
  if (negative || (!guessed && text.starts_with('+'))) text.remove_prefix(1);
  if (!is({"Infinity", "inf", "Inf"})) return std::nullopt;
  return negative ? -HUGE_VAL : HUGE_VAL;
}

}  // namespace towline
