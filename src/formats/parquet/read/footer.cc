#include "formats/parquet/read/footer.h"

#include <parquet/arrow/schema.h>
#include <parquet/size_statistics.h>
#include <parquet/statistics.h>

#include <algorithm>

#include "formats/parquet/bits.h"
#include "formats/parquet/library.h"

namespace towline::parquet_format {
namespace {

// A file is "PAR1", its pages, its footer, the footer's length in four bytes, and "PAR1".
Result<std::shared_ptr<arrow::Buffer>> ReadFooterBytes(arrow::io::RandomAccessFile& file) {
  constexpr std::string_view kMagic = "PAR1";
  constexpr int64_t kMagicBytes = kMagic.size();
  constexpr int64_t kEndBytes = 4 + kMagicBytes;
  ARROW_ASSIGN_OR_RAISE(const int64_t size, file.GetSize());
  if (size == 0) return BadData("the file is empty, and even a Parquet file with no rows has a footer");
  ARROW_ASSIGN_OR_RAISE(const auto end, file.ReadAt(std::max<int64_t>(size - kEndBytes, 0), std::min(size, kEndBytes),
                                                    /*allow_short_read=*/false));
  if (size >= kMagicBytes + kEndBytes && std::string_view(*end).ends_with(kMagic)) {
    const int64_t length = LoadAs<uint32_t>(end->data());
    if (length > size - kEndBytes - kMagicBytes) return Failure("its footer is longer than the file");
    return file.ReadAt(size - kEndBytes - length, length, /*allow_short_read=*/false);
  }
  ARROW_ASSIGN_OR_RAISE(const auto start, file.ReadAt(0, std::min(size, kMagicBytes)));
  const std::string_view magic(*start);
  if (magic == kMagic) return BadData("the Parquet footer is missing: the file is cut short or still being written");
  if (magic == "PARE") return BadData("the file is encrypted, which towline cannot read");
  return BadData("this is not a Parquet file (it starts with {}); name its format with --from-format", Excerpt(magic));
}

std::shared_ptr<parquet::FileMetaData> ParseMetadata(const FooterParts& parts, std::string_view row_group) {
  std::string bytes = parts.Head(0, row_group.empty() ? 0 : 1);
  bytes.append(row_group).append(parts.tail);
  auto size = static_cast<uint32_t>(bytes.size());
  return parquet::FileMetaData::Make(bytes.data(), &size);
}

// The file gives a chunk's encoded size, which a dictionary makes far smaller than its values.
int64_t DecodedChunkBytes(const parquet::ColumnChunkMetaData& chunk, const parquet::ColumnDescriptor& column) {
  constexpr int64_t kAnySize = int64_t{1} << 40;  // Keeps the sums of a damaged footer from overflowing.
  constexpr int64_t kOffsetBytes = 4;
  const int64_t values = std::clamp<int64_t>(chunk.num_values(), 0, kAnySize);
  if (column.physical_type() == parquet::Type::FIXED_LEN_BYTE_ARRAY) {
    return values * std::clamp(column.type_length(), 1, 1 << 16);
  }
  if (column.physical_type() != parquet::Type::BYTE_ARRAY)
    return values * parquet::GetTypeByteSize(column.physical_type());

  int64_t bytes = chunk.total_uncompressed_size();
  if (const auto sizes = chunk.size_statistics(); sizes && sizes->unencoded_byte_array_data_bytes) {
    bytes = *sizes->unencoded_byte_array_data_bytes;
  } else if (const auto bounds = chunk.encoded_statistics()) {
    const int64_t present = values - std::clamp<int64_t>(bounds->null_count, 0, values);
    const auto typical = std::min<int64_t>((bounds->min().size() + bounds->max().size()) / 2, 1 << 16);
    if (chunk.has_dictionary_page()) bytes = std::max(bytes, present * typical);
  }
  return std::clamp<int64_t>(bytes, 0, kAnySize) + (values * kOffsetBytes);
}

}  // namespace

parquet::ReaderProperties ReadingProperties() {
  parquet::ReaderProperties properties;
  properties.enable_buffered_stream();
  properties.set_buffer_size(64 << 10);
  properties.set_page_checksum_verification(true);
  return properties;
}

parquet::ArrowReaderProperties ArrowReadingProperties(arrow::TimeUnit::type int96_unit) {
  parquet::ArrowReaderProperties properties(/*use_threads=*/false);
  properties.set_pre_buffer(false);
  properties.set_arrow_extensions_enabled(true);
  properties.set_coerce_int96_timestamp_unit(int96_unit);
  return properties;
}

Result<std::shared_ptr<const Footer>> Footer::Read(const std::shared_ptr<arrow::io::RandomAccessFile>& file) {
  auto footer = std::make_shared<Footer>();
  ARROW_RETURN_NOT_OK(AsDamage(Guarded([&] {
    ARROW_RETURN_NOT_OK(ReadFooterBytes(*file).Value(&footer->bytes));
    std::optional<FooterParts> parts = FooterParts::Split(std::string_view(*footer->bytes));
    if (!parts) return Failure("its footer is malformed");
    footer->parts = std::move(*parts);
    footer->metadata = ParseMetadata(footer->parts, "");
    return Status::OK();
  })));
  const parquet::schema::GroupNode& root = *footer->metadata->schema()->group_node();
  int leaf = 0;
  for (int i = 0; i < root.field_count(); ++i) {
    auto& own = footer->leaves.emplace_back(CountLeaves(*root.field(i)));
    for (int& index : own) index = leaf++;
  }
  return footer;
}

Result<std::shared_ptr<arrow::Schema>> Footer::ArrowSchema(arrow::TimeUnit::type int96_unit) const {
  std::shared_ptr<arrow::Schema> schema;
  const Status status = Guarded([&] {
    return parquet::arrow::FromParquetSchema(metadata->schema(), ArrowReadingProperties(int96_unit),
                                             metadata->key_value_metadata(), &schema);
  });
  if (!status.ok()) return BadData("its schema cannot be read: {}", status.message());

  // libparquet leaves these two as raw bytes.
  arrow::FieldVector fields = schema->fields();
  for (int i = 0; i < schema->num_fields(); ++i) {
    if (!IsFlat(i)) continue;
    const parquet::LogicalType& logical = *metadata->schema()->Column(leaves[i].front())->logical_type();
    if (logical.is_interval()) fields[i] = fields[i]->WithType(arrow::month_day_nano_interval());
    if (logical.is_enum()) fields[i] = fields[i]->WithType(arrow::utf8());
  }
  return arrow::schema(std::move(fields));
}

std::shared_ptr<parquet::FileMetaData> Footer::WithRowGroup(int index) const {
  return ParseMetadata(parts, parts.row_groups[index]);
}

bool Footer::IsFlat(int field) const {
  const parquet::schema::Node& node = *metadata->schema()->group_node()->field(field);
  return node.is_primitive() && !node.is_repeated();
}

int64_t Footer::DecodedBytes(const parquet::RowGroupMetaData& group, int field) const {
  int64_t total = 0;
  for (const int leaf : leaves[field]) {
    total += DecodedChunkBytes(*group.ColumnChunk(leaf), *metadata->schema()->Column(leaf));
  }
  return total;
}

Status AsDamage(const Status& status) {
  if (status.ok() || FaultOf(status) != Fault::kFatal || status.IsOutOfMemory()) return status;
  std::string_view cause = status.message();
  cause = cause.substr(0, cause.find('\n'));
  return BadData("the file is damaged or cannot be read ({})", cause);
}

}  // namespace towline::parquet_format
