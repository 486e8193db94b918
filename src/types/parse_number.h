// Numbers as they are written, and their exact values.
#pragma once

#include <arrow/util/basic_decimal.h>

#include <cstdint>
#include <optional>
#include <string_view>

namespace towline {

struct WrittenNumber {
  std::string_view whole;     // With its group marks.
  std::string_view fraction;  // Digits.
  uint64_t mantissa = 0;      // All digits as one number. Valid where whole_digits + fraction.size() <= 19.
  int whole_digits = 0;       // A lone 0 does not count.
  int exponent = 0;
  bool negative = false;
  bool has_exponent = false;
  bool signed_exponent = false;
  bool grouped = false;
  bool plain = true;  // No plus sign, no leading zero and no decimal mark at the end.

  bool IsZero() const;
};

// Takes the whole of `text`. Where `grouped`, thousands may be set apart by the other mark, a space or an apostrophe.
bool ScanNumber(std::string_view text, char decimal, bool grouped, WrittenNumber& number);

// The number times 10^scale, if that is an integer of at most `precision` digits.
std::optional<__int128> Scaled128(const WrittenNumber& number, int precision, int scale);
std::optional<arrow::BasicDecimal256> Scaled256(const WrittenNumber& number, int precision, int scale);

// The nearest float or double, if printing that gives these digits again.
template <typename Float>
bool RoundTrip(const WrittenNumber& number, Float& value);

// The quick part of that, for mantissa * 10^exponent. It may decline a number that RoundTrip takes.
bool ClearlyRoundTrips(uint64_t mantissa, int exponent, double& value);

// NaN, Infinity or inf. Where `guessed`, only as programs spell them.
std::optional<double> ScanNonFinite(std::string_view text, bool guessed);

}  // namespace towline
