#include "formats/parquet/snappy.h"

#include <algorithm>
#include <array>
#include <utility>

namespace towline::parquet_format {
namespace {

// The low two bits of an element's first byte, its tag.
enum ElementKind : uint8_t { kLiteral, kNearCopy, kCopy, kFarCopy };

constexpr int kLongestInlineLiteral = 60;

// What a tag says, arranged so that the fast loop treats literals and copies alike.
struct Element {
  uint8_t length;        // Never 0; of no use for a literal whose length follows the tag.
  uint16_t offset_mask;  // Of the two bytes after the tag.

  // Added to those, it gives a copy's offset. It is 0 for the rare elements and 64 for a literal, so that one test,
  // `offset < length`, finds both what is rare and what overlaps itself.
  uint32_t offset_base;
};

constexpr auto kElements = [] {
  std::array<Element, 256> elements{};
  for (uint32_t tag = 0; tag < 256; ++tag) {
    const auto length = static_cast<uint8_t>((tag >> 2) + 1);
    if ((tag & 3) == kLiteral) elements[tag] = {length, 0, length <= kLongestInlineLiteral ? 64U : 0U};
    if ((tag & 3) == kNearCopy) elements[tag] = {static_cast<uint8_t>(4 + ((tag >> 2) & 7)), 0xFF, (tag >> 5) << 8};
    if ((tag & 3) == kCopy) elements[tag] = {length, 0xFFFF, 0};
    if ((tag & 3) == kFarCopy) elements[tag] = {length, 0, 0};
  }
  return elements;
}();

void Move16(uint8_t* to, const uint8_t* from) { StoreAs(to, LoadAs<unsigned __int128>(from)); }

// Picks without a branch, which would often be mispredicted.
template <typename T>
T PickUnpredictably(bool first, T a, T b) {
  asm("" : "+r"(a), "+r"(b));  // Or the compiler computes each only on its own branch.
  return __builtin_expect_with_probability(first, true, 0.5) ? a : b;
}

// Decodes common elements while both buffers have room to spare, so that it can move whole words.
void DecodeCommonElements(Bytes& input, const uint8_t* history, uint8_t*& output, const uint8_t* out_end) {
  constexpr int64_t kSpare = kSnappyStepBytes + 16;
  if (std::ssize(input) < kSpare || out_end - output < kSpare || output - history < kSnappyStepBytes) return;
  const uint8_t* in = input.data();
  const uint8_t* const in_limit = in + input.size() - kSpare;
  uint8_t* out = output;
  const uint8_t* const out_limit = out_end - kSpare;
  for (size_t tag = *in; in <= in_limit && out <= out_limit;) {
    const Element& element = kElements[tag];
    const size_t kind = tag & 3;
    const size_t length = element.length;
    const size_t offset = (LoadAs<uint16_t>(in + 1) & element.offset_mask) + element.offset_base;
    if (offset > static_cast<size_t>(out - history)) [[unlikely]]
      break;
    const uint8_t* from = PickUnpredictably<const uint8_t*>(kind == kLiteral, in + 1, out - offset);
    if (offset >= length) [[likely]] {
      Move16(out, from);
      Move16(out + 16, from + 16);
      if (length > 32) [[unlikely]] {
        Move16(out + 32, from + 32);
        Move16(out + 48, from + 48);
      }
    } else if (offset >= 8) {
      for (size_t done = 0; done < length; done += 8) StoreAs(out + done, LoadAs<uint64_t>(from + done));
    } else if (offset > 0) {
      for (size_t done = 0; done < length; ++done) out[done] = from[done];
    } else {
      break;
    }
    out += length;
    // Both possible next tags are loaded at once: this chain of loads sets the loop's pace.
    const size_t literal_bytes = tag >> 2;
    tag = PickUnpredictably<size_t>(kind == kLiteral, in[literal_bytes + 2], in[kind + 1]);
    in = PickUnpredictably(kind == kLiteral, in + literal_bytes + 2, in + kind + 1);
  }
  input = input.subspan(in - input.data());
  output = out;
}

}  // namespace

uint8_t* PutSnappyLiteralPrefix(int64_t size, uint8_t* out) {
  out = PutVarint(size, out);
  *out++ = (kLongestInlineLiteral + 3) << 2;  // Four bytes of length follow.
  StoreAs(out, static_cast<uint32_t>(size - 1));
  return out + sizeof(uint32_t);
}

bool SnappyDecoder::TakePreamble(Bytes& in) const {
  int64_t size = 0;
  for (size_t i = 0; i < std::min<size_t>(in.size(), 5); ++i) {
    size |= int64_t{in[i] & 0x7F} << (7 * i);
    if (in[i] >= 0x80) continue;
    in = in.subspan(i + 1);
    return size == size_;
  }
  return false;
}

uint8_t* SnappyDecoder::Decode(Bytes& in, const uint8_t* history, uint8_t* out, uint8_t* out_end) {
  if (!std::exchange(started_, true) && !TakePreamble(in)) return nullptr;
  while (true) {
    const int64_t literal = std::min({literal_left_, std::ssize(in), out_end - out});
    out = std::copy_n(in.data(), literal, out);
    in = in.subspan(literal);
    literal_left_ -= literal;
    if (literal_left_ > 0) return out;
    DecodeCommonElements(in, history, out, out_end);
    if (in.empty()) return out;

    const int kind = in[0] & 3;
    const Element& element = kElements[in[0]];
    const int extra_bytes = kind == kLiteral ? std::max(element.length - kLongestInlineLiteral, 0) : 1 << (kind - 1);
    if (std::ssize(in) <= extra_bytes) return out;
    int64_t extra = 0;
    for (int i = 0; i < extra_bytes; ++i) extra |= int64_t{in[1 + i]} << (8 * i);
    if (kind == kLiteral) {
      literal_left_ = extra_bytes > 0 ? extra + 1 : element.length;
    } else {
      const int64_t offset = extra + element.offset_base;
      if (offset == 0 || offset > out - history) return nullptr;
      if (element.length > out_end - out) return out;
      for (const uint8_t* const end = out + element.length; out < end; ++out) *out = out[-offset];
    }
    in = in.subspan(1 + extra_bytes);
  }
}

}  // namespace towline::parquet_format
