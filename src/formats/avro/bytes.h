// Avro's binary encoding of numbers and byte strings.
#pragma once

#include <arrow/buffer.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <memory>
#include <stdexcept>
#include <string_view>

namespace towline::avro {

inline constexpr int kMostLongBytes = 10;

// Thrown from the per-value loops, which stay free of error checks that way, and caught once a block.
class Damaged : public std::runtime_error {
 public:
  using runtime_error::runtime_error;
};

class Cursor {
 public:
  explicit Cursor(std::string_view bytes) : next_(bytes.data()), end_(bytes.data() + bytes.size()) {}

  int64_t left() const { return end_ - next_; }

  int64_t Long() {
    uint64_t folded = 0;
    for (int shift = 0; next_ != end_ && shift < 64; shift += 7) {
      const auto byte = static_cast<uint8_t>(*next_++);
      folded |= static_cast<uint64_t>(byte & 0x7FU) << shift;
      if (byte < 0x80) return static_cast<int64_t>((folded >> 1U) ^ (0 - (folded & 1U)));
    }
    throw Damaged("a number does not end");
  }

  std::string_view Take(int64_t bytes) {
    if (bytes < 0 || bytes > left()) throw Damaged("a value reaches past the end");
    next_ += bytes;
    return {next_ - bytes, next_};
  }

  std::string_view Bytes() { return Take(Long()); }

  // How many items the next run of an array or map has; 0 at its end.
  int64_t ItemCount() {
    const int64_t count = Long();
    if (count >= 0) return count;
    if (count == INT64_MIN) throw Damaged("a count is out of range");
    Long();  // The run's size in bytes.
    return -count;
  }

 private:
  const char* next_;
  const char* end_;
};

// A growing buffer whose appends inline to a comparison and a store.
class Bytes {
 public:
  int64_t size() const { return next_ - start_; }
  std::string_view view() const { return {start_, next_}; }
  void Clear() { next_ = start_; }

  char* Extend(int64_t bytes) {
    if (end_ - next_ < bytes) [[unlikely]]
      Grow(bytes);
    return std::exchange(next_, next_ + bytes);
  }
  void Shorten(int64_t bytes) { next_ -= bytes; }

  template <typename Value>
  void Put(Value value) {
    std::memcpy(Extend(sizeof value), &value, sizeof value);
  }
  void Append(std::string_view bytes) { std::ranges::copy(bytes, Extend(std::ssize(bytes))); }

  void PutLong(int64_t value) {
    char* out = Extend(kMostLongBytes);
    uint64_t folded = (static_cast<uint64_t>(value) << 1U) ^ static_cast<uint64_t>(value >> 63);
    for (; folded >= 0x80; folded >>= 7U) *out++ = static_cast<char>(folded | 0x80U);
    *out = static_cast<char>(folded);
    next_ = out + 1;
  }
  void PutBytes(std::string_view bytes) {
    PutLong(std::ssize(bytes));
    Append(bytes);
  }

  // Leaves it empty.
  std::shared_ptr<arrow::Buffer> Take();

 private:
  void Grow(int64_t bytes);

  std::shared_ptr<arrow::Buffer> buffer_;
  char* start_ = nullptr;
  char* next_ = nullptr;
  char* end_ = nullptr;
  int64_t usual_bytes_ = 64;
};

}  // namespace towline::avro
