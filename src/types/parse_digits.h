// Reads eight characters at a time from a machine word.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>

namespace towline::parse {

static_assert(std::endian::native == std::endian::little);

inline constexpr uint64_t kZeroCharacters = 0x3030303030303030;

inline constexpr auto kTenTo = [] {
  std::array<uint64_t, 20> powers{1};
  for (size_t i = 1; i < powers.size(); ++i) powers[i] = powers[i - 1] * 10;
  return powers;
}();

inline bool IsDigit(char c) { return static_cast<unsigned char>(c - '0') < 10; }

inline uint64_t LoadWord(const char* text) {
  uint64_t word = 0;
  std::memcpy(&word, text, sizeof word);
  return word;
}

// The first `size` (1 to 8) of eight readable characters as digit values, with zeros put before them.
inline uint64_t DigitWord(const char* text, uint32_t size) {
  return (LoadWord(text) ^ kZeroCharacters) << (64 - 8 * size);
}

// Zero if every byte is a digit value. Else the lowest set bit is the top bit of the first byte that is not.
inline uint64_t NonDigits(uint64_t digits) { return ((digits + 0x7676767676767676) | digits) & 0x8080808080808080; }

// Byte i of the result is the two-digit number that starts at byte i.
inline uint64_t DigitPairs(uint64_t digits) { return digits * 10 + (digits >> 8); }

inline uint64_t ValueOfDigits(uint64_t digits) {
  const uint64_t pairs = DigitPairs(digits) & 0x00FF00FF00FF00FF;
  const uint64_t quads = ((pairs * (1 + (100 << 16))) >> 16) & 0x0000FFFF0000FFFF;
  return (quads * (1 + (10000ULL << 32))) >> 32;
}

// Appends the digits at `at` to `value`, which wraps around, and returns where they end.
inline const char* TakeDigits(const char* at, const char* end, uint64_t& value) {
  for (; end - at >= 8; at += 8) {
    const uint64_t digits = DigitWord(at, 8);
    if (NonDigits(digits) != 0) break;
    value = value * kTenTo[8] + ValueOfDigits(digits);
  }
  for (; at < end && IsDigit(*at); ++at) value = value * 10 + (*at - '0');
  return at;
}

}  // namespace towline::parse
