#include "formats/bytes/runs.h"

#include <bzlib.h>
#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>
#include <snappy.h>
#include <zlib.h>

#include <bit>
#include <cstring>
#include <span>
#include <vector>

namespace towline {
namespace {

using Room = std::span<uint8_t>;

bool UsesAdler(const Compression& compression) { return compression.wrapper == Compression::Wrapper::kZlib; }

Result<int64_t> DeflateWithIsal(int level, const arrow::Buffer& plain, Room out) {
  thread_local std::vector<uint8_t> memory(ISAL_DEF_LVL3_DEFAULT);
  const auto stream = std::make_unique_for_overwrite<isal_zstream>();
  isal_deflate_stateless_init(stream.get());
  stream->flush = FULL_FLUSH;
  stream->level = level;
  stream->level_buf = memory.data();
  stream->level_buf_size = memory.size();
  stream->next_in = const_cast<uint8_t*>(plain.data());
  stream->avail_in = plain.size();
  stream->next_out = out.data();
  stream->avail_out = out.size();
  if (isal_deflate_stateless(stream.get()) != COMP_OK) return Failure("deflating failed");
  return stream->total_out;
}

Result<int64_t> DeflateWithZlib(int level, const arrow::Buffer& plain, Room out) {
  z_stream stream{.next_in = const_cast<uint8_t*>(plain.data()),
                  .avail_in = static_cast<uInt>(plain.size()),
                  .next_out = out.data(),
                  .avail_out = static_cast<uInt>(out.size())};
  const bool done = deflateInit2(&stream, level, Z_DEFLATED, -MAX_WBITS, MAX_MEM_LEVEL, Z_DEFAULT_STRATEGY) == Z_OK &&
                    deflate(&stream, Z_SYNC_FLUSH) == Z_OK && stream.avail_out > 0;
  deflateEnd(&stream);
  if (!done) return Failure("deflating failed");
  return stream.total_out;
}

Result<int64_t> CompressBzip2(int level, const arrow::Buffer& plain, Room out) {
  auto size = static_cast<unsigned>(out.size());
  char nothing = 0;
  char* from = plain.size() > 0 ? const_cast<char*>(plain.data_as<char>()) : &nothing;
  if (BZ2_bzBuffToBuffCompress(reinterpret_cast<char*>(out.data()), &size, from, plain.size(), level, 0, 0) != BZ_OK) {
    return Failure("bzip2 compression failed");
  }
  return size;
}

// In Hadoop's framing, whose readers have a buffer of 256 KiB.
int64_t CompressSnappy(std::string_view plain, Room out) {
  constexpr size_t kBlockBytes = 128 << 10;
  char* at = reinterpret_cast<char*>(out.data());
  for (size_t done = 0; done < plain.size(); done += kBlockBytes) {
    const std::string_view block = plain.substr(done, kBlockBytes);
    size_t stored = 0;
    snappy::RawCompress(block.data(), block.size(), at + 8, &stored);
    const uint64_t sizes = std::byteswap(uint64_t{block.size()} << 32 | stored);
    std::memcpy(at, &sizes, sizeof sizes);
    at += sizeof sizes + stored;
  }
  return at - reinterpret_cast<char*>(out.data());
}

Result<int64_t> CompressInto(const Compression& compression, const arrow::Buffer& plain, Room out) {
  // ISA-L is many times faster than zlib, but has only the low levels.
  constexpr int kUsualDeflateLevel = 2;
  switch (compression.codec) {
    case arrow::Compression::GZIP: {
      const int level = compression.level.value_or(kUsualDeflateLevel);
      return level <= ISAL_DEF_MAX_LEVEL ? DeflateWithIsal(level, plain, out) : DeflateWithZlib(level, plain, out);
    }
    case arrow::Compression::BZ2:
      return CompressBzip2(compression.level.value_or(9), plain, out);
    case arrow::Compression::SNAPPY:
      return CompressSnappy(std::string_view(plain), out);
    default: {
      const int level = compression.level.value_or(arrow::util::kUseDefaultCompressionLevel);
      ARROW_ASSIGN_OR_RAISE(const auto codec, arrow::util::Codec::Create(compression.codec, level));
      return codec->Compress(plain.size(), plain.data(), std::ssize(out), out.data());
    }
  }
}

}  // namespace

Result<PackedRun> PackRun(const Compression& compression, const arrow::Buffer& plain) {
  // No codec makes its input larger by more than this.
  ARROW_ASSIGN_OR_RAISE(std::shared_ptr room, arrow::AllocateBuffer(plain.size() + plain.size() / 4 + 1024));
  ARROW_ASSIGN_OR_RAISE(const int64_t size, CompressInto(compression, plain, room->mutable_span_as<uint8_t>()));
  PackedRun run{arrow::SliceBuffer(std::move(room), 0, size), plain.size()};
  if (compression.codec == arrow::Compression::GZIP) {
    run.checksum = UsesAdler(compression) ? isal_adler32(1, plain.data(), plain.size())
                                          : crc32_gzip_refl(0, plain.data(), plain.size());
  }
  return run;
}

uint32_t FirstChecksum(const Compression& compression) { return UsesAdler(compression) ? 1 : 0; }

uint32_t ChecksumWith(const Compression& compression, uint32_t before, const PackedRun& run) {
  return UsesAdler(compression) ? adler32_combine(before, run.checksum, run.plain_bytes)
                                : crc32_combine(before, run.checksum, run.plain_bytes);
}

}  // namespace towline
