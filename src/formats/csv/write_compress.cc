#include "formats/csv/write_compress.h"

#include <isa-l/igzip_lib.h>

namespace towline::csv {

using arrow::util::Codec;

Result<MemberCompressor> MemberCompressor::Make(const Compression& compression) {
  MemberCompressor compressor;
  if (compression.codec == arrow::Compression::UNCOMPRESSED) return compressor;
  if (ExtensionOfCodec(compression.codec).empty()) {
    return BadUsage("--compression: a text file takes gzip, zstd, lz4, bzip2 or none");
  }
  ARROW_ASSIGN_OR_RAISE(
      compressor.codec_,
      Codec::Create(compression.codec, compression.level.value_or(arrow::util::kUseDefaultCompressionLevel)));
  // ISA-L is many times faster than zlib, but has only the low levels.
  const int level = compression.level.value_or(ISAL_DEF_MAX_LEVEL);
  if (compression.codec == arrow::Compression::GZIP && level <= ISAL_DEF_MAX_LEVEL) compressor.isal_level_ = level;
  return compressor;
}

Result<std::shared_ptr<arrow::Buffer>> MemberCompressor::Compress(std::shared_ptr<arrow::Buffer> bytes) {
  if (!compresses()) return bytes;
  // No codec makes its input larger by more than this.
  const int64_t most_bytes = bytes->size() + bytes->size() / 4 + 1024;
  ARROW_ASSIGN_OR_RAISE(const auto room, arrow::AllocateBuffer(most_bytes));
  const bool isal = isal_level_ && std::in_range<uint32_t>(most_bytes);
  ARROW_ASSIGN_OR_RAISE(const int64_t size, isal ? DeflateInto(*bytes, *room) : CompressInto(*bytes, *room));
  return room->CopySlice(0, size);
}

Result<int64_t> MemberCompressor::CompressInto(const arrow::Buffer& bytes, arrow::Buffer& out) {
  if (codec_->compression_type() != arrow::Compression::BZ2) {
    return codec_->Compress(bytes.size(), bytes.data(), out.size(), out.mutable_data());
  }
  // Arrow has bzip2 only as a stream.
  ARROW_ASSIGN_OR_RAISE(const auto stream, codec_->MakeCompressor());
  int64_t written = 0;
  for (int64_t read = 0; read < bytes.size();) {
    ARROW_ASSIGN_OR_RAISE(const auto step, stream->Compress(bytes.size() - read, bytes.data() + read,
                                                            out.size() - written, out.mutable_data() + written));
    read += step.bytes_read;
    written += step.bytes_written;
  }
  ARROW_ASSIGN_OR_RAISE(const auto end, stream->End(out.size() - written, out.mutable_data() + written));
  if (end.should_retry) return Failure("bzip2 ran out of room");
  return written + end.bytes_written;
}

Result<int64_t> MemberCompressor::DeflateInto(const arrow::Buffer& bytes, arrow::Buffer& out) {
  isal_memory_.resize(ISAL_DEF_LVL3_DEFAULT);
  const auto stream = std::make_unique<isal_zstream>();
  isal_deflate_stateless_init(stream.get());
  stream->gzip_flag = IGZIP_GZIP;
  stream->end_of_stream = 1;
  stream->level = *isal_level_;
  stream->level_buf = isal_memory_.data();
  stream->level_buf_size = isal_memory_.size();
  stream->next_in = const_cast<uint8_t*>(bytes.data());
  stream->avail_in = bytes.size();
  stream->next_out = out.mutable_data();
  stream->avail_out = out.size();
  if (const int error = isal_deflate_stateless(stream.get()); error != COMP_OK) {
    return Failure("gzip compression failed with ISA-L's error {}", error);
  }
  return stream->total_out;
}

}  // namespace towline::csv
