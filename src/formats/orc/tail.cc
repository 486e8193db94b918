#include "formats/orc/tail.h"

#include <algorithm>
#include <array>

#include "formats/parquet/bits.h"

namespace towline::orc_format {
namespace {

std::string Varint(uint64_t value) {
  std::array<uint8_t, 10> bytes{};
  return {bytes.data(), parquet_format::PutVarint(value, bytes.data())};
}

// The numbers of the fields are those of orc_proto.proto.
std::string Field(uint64_t number, uint64_t value) { return Varint(number << 3) + Varint(value); }
std::string Field(uint64_t number, std::string_view bytes) {
  return Varint(number << 3 | 2) + Varint(bytes.size()).append(bytes);
}

void AppendTypes(const orc::Type& type, std::string& footer) {
  std::string subtypes;
  std::string names;
  for (uint64_t i = 0; i < type.getSubtypeCount(); ++i) {
    subtypes += Varint(type.getSubtype(i)->getColumnId());
    if (type.getKind() == orc::STRUCT) names += Field(3, type.getFieldName(i));
  }
  std::string encoded = Field(1, type.getKind()) + Field(2, subtypes) + names;
  if (type.getKind() == orc::DECIMAL) encoded += Field(5, type.getPrecision()) + Field(6, type.getScale());
  footer += Field(4, encoded);
  for (uint64_t i = 0; i < type.getSubtypeCount(); ++i) AppendTypes(*type.getSubtype(i), footer);
}

// In a compressed file, a chunk may say that it is stored as it is.
std::string AsPlainChunks(std::string_view bytes, uint64_t block_bytes) {
  std::string chunks;
  for (size_t done = 0; done < bytes.size(); done += block_bytes) {
    const std::string_view chunk = bytes.substr(done, block_bytes);
    const auto header = static_cast<uint32_t>(chunk.size() << 1 | 1);
    chunks.append(reinterpret_cast<const char*>(&header), 3).append(chunk);
  }
  return chunks;
}

}  // namespace

Tail::Tail(const orc::Reader& file)
    : codec_(file.getCompression()),
      block_bytes_(file.getCompressionSize()),
      index_stride_(file.getRowIndexStride()),
      writer_(file.getWriterIdValue()),
      writer_version_(file.getWriterVersion()) {
  AppendTypes(file.getType(), types_);
  for (uint64_t i = 0; i < file.getNumberOfStripes(); ++i) {
    const auto stripe = file.getStripe(i);
    stripes_.push_back(
        {stripe->getIndexLength(), stripe->getDataLength(), stripe->getFooterLength(), stripe->getNumberOfRows()});
  }
  const auto statistics = file.getStatistics();
  for (uint32_t i = 0; i < statistics->getNumberOfColumns(); ++i) {
    const orc::ColumnStatistics& column = *statistics->getColumnStatistics(i);
    columns_.push_back({column.getNumberOfValues(), column.hasNull()});
  }
}

void Tail::Append(const Tail& other) {
  stripes_.append_range(other.stripes_);
  columns_.resize(std::max(columns_.size(), other.columns_.size()));
  for (size_t i = 0; i < other.columns_.size(); ++i) {
    columns_[i].values += other.columns_[i].values;
    columns_[i].has_null |= other.columns_[i].has_null;
  }
}

uint64_t Tail::stripe_bytes() const {
  uint64_t bytes = 0;
  for (const Stripe& stripe : stripes_) bytes += stripe.index_bytes + stripe.data_bytes + stripe.footer_bytes;
  return bytes;
}

std::string Tail::Footer() const {
  std::string footer = Field(1, kMagic.size()) + Field(2, kMagic.size() + stripe_bytes());
  uint64_t offset = kMagic.size();
  uint64_t rows = 0;
  for (const Stripe& stripe : stripes_) {
    footer += Field(3, Field(1, offset) + Field(2, stripe.index_bytes) + Field(3, stripe.data_bytes) +
                           Field(4, stripe.footer_bytes) + Field(5, stripe.rows));
    offset += stripe.index_bytes + stripe.data_bytes + stripe.footer_bytes;
    rows += stripe.rows;
  }
  footer += types_ + Field(6, rows);
  for (const Counts& column : columns_)
    footer += Field(7, Field(1, column.values) + Field(10, column.has_null ? 1 : 0));
  constexpr uint64_t kProlepticGregorian = 2;
  return footer + Field(8, index_stride_) + Field(9, writer_) + Field(11, kProlepticGregorian);
}

std::string Tail::Encode() const {
  const std::string footer = codec_ == orc::CompressionKind_NONE ? Footer() : AsPlainChunks(Footer(), block_bytes_);
  const std::string version = Varint(0) + Varint(12);
  const std::string postscript = Field(1, footer.size()) + Field(2, codec_) + Field(3, block_bytes_) +
                                 Field(4, version) + Field(5, uint64_t{0}) + Field(6, writer_version_) +
                                 Field(8000, kMagic);
  return footer + postscript + static_cast<char>(postscript.size());
}

}  // namespace towline::orc_format
