#include "formats/parquet/hybrid.h"

#include <algorithm>
#include <array>

#include "formats/parquet/kernels.h"

namespace towline::parquet_format {
namespace {

constexpr int kGroup = 8;

// Bit-packed runs are cut at this length, since some readers unpack a whole run at once.
constexpr int64_t kMostPackedGroups = 512;

// Writes 16 bytes, of which `width` count.
[[gnu::always_inline]] inline void PackGroup(const uint16_t* values, int width, uint8_t* out) {
  const auto pack_four = [width](uint64_t four) {
    constexpr uint64_t kEven = 0x0000FFFF0000FFFF;
    const uint64_t pairs = (four & kEven) | (((four >> 16) & kEven) << width);
    return (pairs & 0xFFFFFFFF) | ((pairs >> 32) << (2 * width));
  };
  const uint64_t low = pack_four(LoadAs<uint64_t>(values));
  const uint64_t high = pack_four(LoadAs<uint64_t>(values + 4));
  StoreAs(out, low | (high << (4 * width - 1) << 1));
  StoreAs(out + 8, high >> (64 - 4 * width));
}

uint8_t* PutRepeatedRun(int64_t count, uint16_t value, int width, uint8_t* out) {
  out = PutVarint(count << 1, out);
  StoreAs(out, value);
  return out + ((width + 7) / 8);
}

// Cuts `count` values into runs at the borders of groups. `repeats(group, value)` says whether a whole group is that
// value, `first(group)` gives its first, and `pack(begin, end, out)` writes groups.
template <typename First, typename Repeats, typename Pack>
uint8_t* EncodeRuns(int64_t count, int width, uint8_t* out, First first, Repeats repeats, Pack pack) {
  // A shorter run saves too little to pay for two headers and the reader's detour.
  const int64_t least_groups = std::max(1, 8 / width);
  const int64_t whole_groups = count / kGroup;
  int64_t written = 0;
  const auto pack_until = [&](int64_t end) {
    while (written < end) {
      const int64_t groups = std::min(end - written, kMostPackedGroups);
      out = PutVarint((groups << 1) | 1, out);
      pack(written, written + groups, out);
      out += groups * width;
      written += groups;
    }
  };
  // Any run that is long enough covers one of the groups that this looks at.
  for (int64_t group = least_groups - 1; group < whole_groups; group += least_groups) {
    const uint16_t value = first(group);
    if (!repeats(group, value)) continue;
    int64_t begin = group;
    int64_t end = group + 1;
    while (begin > written && repeats(begin - 1, value)) --begin;
    while (end < whole_groups && repeats(end, value)) ++end;
    if (end - begin < least_groups) continue;
    pack_until(begin);
    out = PutRepeatedRun((end - begin) * kGroup, value, width, out);
    written = end;
    group = end - 1;
  }
  pack_until((count + kGroup - 1) / kGroup);
  return out;
}

// Runs of levels are mostly a few bytes long, which Arrow's routines are slow to start on.
constexpr int64_t kBitsPerWord = 56;

void MergeBits(uint64_t bits, int64_t count, uint64_t* words, int64_t offset) {
  bits &= (uint64_t{1} << count) - 1;
  words[offset / 64] |= bits << (offset % 64);
  words[(offset / 64) + 1] |= bits >> 1 >> (63 - (offset % 64));
}

void SetBits(int64_t count, uint64_t* words, int64_t offset) {
  for (int64_t done = 0; done < count; done += kBitsPerWord) {
    MergeBits(~uint64_t{0}, std::min(count - done, kBitsPerWord), words, offset + done);
  }
}

void CopyBits(Bytes from, int64_t from_offset, int64_t count, uint64_t* words, int64_t offset) {
  for (int64_t done = 0; done < count; done += kBitsPerWord) {
    const Bytes rest = from.subspan((from_offset + done) / 8);
    uint64_t bits = 0;
    if (rest.size() >= sizeof(bits)) {
      bits = LoadAs<uint64_t>(rest.data());
    } else {
      std::memcpy(&bits, rest.data(), rest.size());
    }
    MergeBits(bits >> (from_offset % 8), std::min(count - done, kBitsPerWord), words, offset + done);
  }
}

}  // namespace

uint8_t* EncodeIndices(std::span<const uint16_t> indices, int width, uint8_t* out) {
  const uint16_t* values = indices.data();
  const int64_t count = std::ssize(indices);
  const auto first = [values](int64_t group) { return values[group * kGroup]; };
  const auto repeats = [values](int64_t group, uint16_t value) {
    const uint64_t four = value * uint64_t{0x0001000100010001};
    const uint16_t* eight = values + (group * kGroup);
    return ((LoadAs<uint64_t>(eight) ^ four) | (LoadAs<uint64_t>(eight + 4) ^ four)) == 0;
  };
  const auto pack = [=](int64_t group, int64_t end, uint8_t* to) {
    for (const int64_t whole = std::min(end, count / kGroup); group < whole; ++group, to += width) {
      PackGroup(values + (group * kGroup), width, to);
    }
    if (group == end) return;
    std::array<uint16_t, kGroup> last{};
    std::copy(values + (group * kGroup), values + count, last.begin());
    PackGroup(last.data(), width, to);
  };
  return EncodeRuns(count, width, out, first, repeats, pack);
}

uint8_t* EncodeLevels(const uint8_t* bitmap, int64_t count, uint8_t* out) {
  if (bitmap == nullptr) return PutRepeatedRun(count, 1, 1, out);
  const auto first = [bitmap](int64_t group) { return static_cast<uint16_t>(bitmap[group] & 1); };
  const auto repeats = [bitmap](int64_t group, uint16_t value) { return bitmap[group] == value * 0xFF; };
  const auto pack = [=](int64_t group, int64_t end, uint8_t* to) {
    std::memcpy(to, bitmap + group, end - group);
    if (end * kGroup > count) to[end - group - 1] &= (1U << (count % kGroup)) - 1;
  };
  return EncodeRuns(count, 1, out, first, repeats, pack);
}

bool HybridDecoder::StartRun(Bytes& bytes) {
  uint64_t header = 0;
  for (int shift = 0;; shift += 7) {
    if (bytes.empty() || shift > 28) return false;
    const uint8_t byte = bytes.front();
    bytes = bytes.subspan(1);
    header |= uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80) break;
  }
  packed_ = (header & 1) != 0;
  left_ = static_cast<int64_t>(header >> 1) * (packed_ ? kGroup : 1);
  if (packed_) return true;
  const size_t size = (width_ + 7) / 8;
  if (bytes.size() < size) return false;
  repeated_ = 0;
  for (size_t i = 0; i < size; ++i) repeated_ |= uint32_t{bytes[i]} << (8 * i);
  bytes = bytes.subspan(size);
  return uint64_t{repeated_} >> width_ == 0;
}

int64_t HybridDecoder::Prepare(Bytes& bytes, int64_t wanted) {
  while (left_ == 0) {
    if (!StartRun(bytes)) return 0;
  }
  const int64_t count = std::min(left_, wanted);
  // Only the bits that are needed: some writers leave out the padding of the last group.
  return packed_ && (used_of_group_ + count) * width_ > std::ssize(bytes) * 8 ? 0 : count;
}

void HybridDecoder::Advance(Bytes& bytes, int64_t count) {
  left_ -= count;
  if (!packed_) return;
  bytes = bytes.subspan((used_of_group_ + count) / kGroup * width_);
  used_of_group_ = (used_of_group_ + count) % kGroup;
}

// Fills at least one value of `out`, and gives their number.
int64_t HybridDecoder::UnpackSome(Bytes bytes, std::span<uint32_t> out) const {
  int64_t groups = std::ssize(out) / kGroup;
  const int64_t readable = std::ssize(bytes) - kUnpackSlackBytes;
  if (groups * width_ > readable) groups = readable / std::max(width_, 1);
  if (groups > 0 && used_of_group_ == 0) {
    UnpackGroups(bytes.data(), width_, groups, out.data());
    return groups * kGroup;
  }
  std::array<uint8_t, 32 + kUnpackSlackBytes> padded{};
  std::array<uint32_t, kGroup> group{};
  std::copy_n(bytes.begin(), std::min<int64_t>(std::ssize(bytes), width_), padded.begin());
  UnpackGroups(padded.data(), width_, 1, group.data());
  const int64_t count = std::min(kGroup - used_of_group_, std::ssize(out));
  std::copy_n(group.begin() + used_of_group_, count, out.begin());
  return count;
}

Status HybridDecoder::ReadIndices(Bytes& bytes, std::span<uint32_t> out) {
  while (!out.empty()) {
    int64_t count = Prepare(bytes, std::ssize(out));
    if (count == 0) return Failure("a page's dictionary indices are malformed or too few");
    if (packed_) {
      count = UnpackSome(bytes, out.first(count));
    } else {
      std::fill_n(out.begin(), count, repeated_);
    }
    Advance(bytes, count);
    out = out.subspan(count);
  }
  return Status::OK();
}

Status HybridDecoder::ReadLevels(Bytes& bytes, int64_t count, uint64_t* bitmap, int64_t offset) {
  for (const int64_t end = offset + count; offset < end;) {
    const int64_t taken = Prepare(bytes, end - offset);
    if (taken == 0) return Failure("a page's definition levels are malformed or too few");
    if (packed_) {
      CopyBits(bytes, used_of_group_, taken, bitmap, offset);
    } else if (repeated_ == 1) {
      SetBits(taken, bitmap, offset);
    }
    Advance(bytes, taken);
    offset += taken;
  }
  return Status::OK();
}

}  // namespace towline::parquet_format
