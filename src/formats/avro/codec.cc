#include "formats/avro/codec.h"

#include <arrow/io/compressed.h>
#include <arrow/io/memory.h>
#include <arrow/util/compression.h>
#include <libdeflate.h>
#include <snappy.h>

#include <bit>

namespace towline::avro {
namespace {

constexpr int64_t kMostBlockBytes = int64_t{2} << 30;

Status DamagedBlock() { return BadData("a block does not decompress"); }

class NoCodec final : public BlockCodec {
 public:
  Status Compress(std::string_view plain, Bytes& out) override {
    out.Clear();
    out.Append(plain);
    return Status::OK();
  }
  Status Decompress(std::string_view packed, Bytes& out) override { return Compress(packed, out); }
};

// With the CRC-32 of the plain bytes at the end.
class SnappyCodec final : public BlockCodec {
 public:
  Status Compress(std::string_view plain, Bytes& out) override {
    out.Clear();
    const auto room = static_cast<int64_t>(snappy::MaxCompressedLength(plain.size()));
    size_t size = 0;
    snappy::RawCompress(plain.data(), plain.size(), out.Extend(room), &size);
    out.Shorten(room - static_cast<int64_t>(size));
    out.Put(Checksum(plain));
    return Status::OK();
  }

  Status Decompress(std::string_view packed, Bytes& out) override {
    out.Clear();
    uint32_t checksum = 0;
    if (packed.size() < sizeof checksum) return DamagedBlock();
    packed.remove_suffix(sizeof checksum);
    std::memcpy(&checksum, packed.data() + packed.size(), sizeof checksum);
    size_t size = 0;
    const bool read = snappy::GetUncompressedLength(packed.data(), packed.size(), &size) && size <= kMostBlockBytes &&
                      snappy::RawUncompress(packed.data(), packed.size(), out.Extend(static_cast<int64_t>(size)));
    return read && checksum == Checksum(out.view()) ? Status::OK() : DamagedBlock();
  }

 private:
  static uint32_t Checksum(std::string_view bytes) {
    return std::byteswap(libdeflate_crc32(0, bytes.data(), bytes.size()));
  }
};

class DeflateCodec final : public BlockCodec {
 public:
  explicit DeflateCodec(int level) : level_(level) {}
  ~DeflateCodec() override {
    libdeflate_free_compressor(compressor_);
    libdeflate_free_decompressor(decompressor_);
  }

  Status Compress(std::string_view plain, Bytes& out) override {
    out.Clear();
    if (compressor_ == nullptr) compressor_ = libdeflate_alloc_compressor(level_);
    const auto room = static_cast<int64_t>(libdeflate_deflate_compress_bound(compressor_, plain.size()));
    const size_t size = libdeflate_deflate_compress(compressor_, plain.data(), plain.size(), out.Extend(room), room);
    out.Shorten(room - static_cast<int64_t>(size));
    return Status::OK();
  }

  // The plain size is not stored, so the room grows until it is enough.
  Status Decompress(std::string_view packed, Bytes& out) override {
    if (decompressor_ == nullptr) decompressor_ = libdeflate_alloc_decompressor();
    for (int64_t room = std::max(2 * out.size(), (6 * std::ssize(packed)) + 64); room <= 4 * kMostBlockBytes;
         room *= 4) {
      out.Clear();
      size_t size = 0;
      const auto result =
          libdeflate_deflate_decompress(decompressor_, packed.data(), packed.size(), out.Extend(room), room, &size);
      if (result == LIBDEFLATE_INSUFFICIENT_SPACE) continue;
      out.Shorten(room - static_cast<int64_t>(size));
      return result == LIBDEFLATE_SUCCESS ? Status::OK() : DamagedBlock();
    }
    return DamagedBlock();
  }

 private:
  int level_;
  libdeflate_compressor* compressor_ = nullptr;
  libdeflate_decompressor* decompressor_ = nullptr;
};

class ArrowCodec final : public BlockCodec {
 public:
  explicit ArrowCodec(std::unique_ptr<arrow::util::Codec> codec) : codec_(std::move(codec)) {}

  Status Compress(std::string_view plain, Bytes& out) override {
    out.Clear();
    const auto* bytes = reinterpret_cast<const uint8_t*>(plain.data());
    const int64_t room = codec_->MaxCompressedLen(std::ssize(plain), bytes);
    ARROW_ASSIGN_OR_RAISE(const int64_t size, codec_->Compress(std::ssize(plain), bytes, room,
                                                               reinterpret_cast<uint8_t*>(out.Extend(room))));
    out.Shorten(room - size);
    return Status::OK();
  }

  Status Decompress(std::string_view packed, Bytes& out) override {
    constexpr int64_t kStepBytes = 256 << 10;
    out.Clear();
    const auto input = std::make_shared<arrow::io::BufferReader>(std::make_shared<arrow::Buffer>(packed));
    ARROW_ASSIGN_OR_RAISE(const auto stream, arrow::io::CompressedInputStream::Make(codec_.get(), input));
    while (out.size() <= kMostBlockBytes) {
      const Result<int64_t> size = stream->Read(kStepBytes, out.Extend(kStepBytes));
      if (!size.ok()) break;
      out.Shorten(kStepBytes - *size);
      if (*size == 0) return Status::OK();
    }
    return DamagedBlock();
  }

 private:
  std::unique_ptr<arrow::util::Codec> codec_;
};

}  // namespace

Result<std::unique_ptr<BlockCodec>> BlockCodec::Named(std::string_view name, std::optional<int> level) {
  if (name == "null") return std::make_unique<NoCodec>();
  if (name == "snappy") return std::make_unique<SnappyCodec>();
  if (name == "deflate") return std::make_unique<DeflateCodec>(level.value_or(1));
  if (name != "zstandard" && name != "bzip2") {
    return BadData("its codec {} is not one of null, snappy, deflate, zstandard and bzip2", Excerpt(name));
  }
  ARROW_ASSIGN_OR_RAISE(auto codec,
                        arrow::util::Codec::Create(name == "bzip2" ? arrow::Compression::BZ2 : arrow::Compression::ZSTD,
                                                   level.value_or(arrow::util::kUseDefaultCompressionLevel)));
  return std::make_unique<ArrowCodec>(std::move(codec));
}

}  // namespace towline::avro
