#include "formats/parquet/write/bytes_bounds.h"

#include <optional>
#include <string_view>

namespace towline::parquet_format {
namespace {

std::string PrefixOf(std::string value, bool text) {
  size_t size = BytesBounds::kMostBytes;
  while (text && size > 0 && (static_cast<uint8_t>(value[size]) & 0xC0U) == 0x80U) --size;
  value.resize(size);
  return value;
}

// A string above all that start with `prefix`: its last byte that can grow, made one greater.
std::optional<std::string> StringAbove(std::string prefix, bool text) {
  for (; !prefix.empty(); prefix.pop_back()) {
    const auto last = static_cast<uint8_t>(prefix.back());
    // In UTF-8 only the final byte of a character may grow, and only within its range.
    if (text ? last < 0x7F || (last >= 0x80 && last < 0xBF) : last < 0xFF) {
      ++prefix.back();
      return prefix;
    }
    while (text && (static_cast<uint8_t>(prefix.back()) & 0xC0U) == 0x80U) prefix.pop_back();
  }
  return std::nullopt;
}

}  // namespace

void BytesBounds::Compare(Bytes value, uint64_t rank) {
  const std::string_view cut(reinterpret_cast<const char*>(value.data()), std::min(value.size(), kMostBytes + 1));
  if (empty_ || rank < min_rank_ || (rank == min_rank_ && cut < min_)) {
    min_ = cut;
    min_rank_ = rank;
  }
  if (empty_ || rank > max_rank_ || (rank == max_rank_ && cut > max_)) {
    max_ = cut;
    max_rank_ = rank;
  }
  empty_ = false;
}

parquet::EncodedStatistics BytesBounds::Finish() {
  parquet::EncodedStatistics statistics;
  const bool text = kind_ == Kind::kText;
  const bool whole_min = min_.size() <= kMostBytes;
  const bool whole_max = max_.size() <= kMostBytes;
  const std::optional<std::string> max = whole_max ? max_ : StringAbove(PrefixOf(max_, text), text);
  if (!empty_ && max) {
    statistics.set_min(whole_min ? min_ : PrefixOf(min_, text)).set_max(*max);
    statistics.is_min_value_exact = whole_min;
    statistics.is_max_value_exact = whole_max;
  }
  *this = BytesBounds(kind_);
  return statistics;
}

}  // namespace towline::parquet_format
