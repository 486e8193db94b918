#include <arrow/ipc/writer.h>
#include <arrow/util/base64.h>
#include <arrow/util/key_value_metadata.h>
#include <parquet/arrow/schema.h>

#include "formats/bytes/compression.h"
#include "formats/parquet/library.h"
#include "formats/parquet/parquet.h"
#include "formats/parquet/stored_types.h"
#include "formats/parquet/write/assembler.h"
#include "formats/parquet/write/flat_encoder.h"
#include "types/cast.h"

namespace towline {
namespace parquet_format {
namespace {

// A row group ends at whichever comes first.
constexpr int64_t kRowGroupRows = 512 << 10;
constexpr int64_t kRowGroupHeldBytes = 24 << 20;

// Snappy and LZ4 look back only 64 KiB, so their pages can be small enough to stay in cache. Every column has one page
// in the making, so a wide table's are smaller.
int64_t PageBytes(int columns, const parquet::WriterProperties& properties) {
  const arrow::Compression::type codec = properties.default_column_properties().compression();
  const bool looks_far = codec == arrow::Compression::ZSTD || codec == arrow::Compression::BROTLI;
  return std::clamp<int64_t>((8 << 20) / columns, 8 << 10, looks_far ? 512 << 10 : 128 << 10);
}

class ParquetEncoder final : public Encoder {
 public:
  ParquetEncoder(const arrow::Schema& stored, const FileLayout& layout, std::unique_ptr<PageFramer> framer,
                 EmitFragment emit)
      : stored_(stored), framer_(std::move(framer)), emit_(std::move(emit)) {
    const int64_t page_bytes = PageBytes(stored.num_fields(), *layout.properties);
    int leaf = 0;
    for (int i = 0; i < stored.num_fields(); ++i) {
      const Type& type = stored.field(i)->type();
      const parquet::schema::NodePtr& node = layout.schema->group_node()->field(i);
      if (node->is_group() || type->id() == arrow::Type::NA) {
        columns_.push_back(MakeLibraryEncoder(stored.field(i)->WithType(PortableType(type)), layout.properties));
      } else {
        columns_.push_back(MakeFlatEncoder(*type, *layout.schema->Column(leaf), page_bytes, *framer_));
      }
      leaf += CountLeaves(*node);
    }
  }

  Status Write(const Rows& rows) override {
    if (rows->num_rows() == 0) return Status::OK();
    int64_t held_bytes = 0;
    for (int i = 0; i < rows->num_columns(); ++i) {
      const Status status = Guarded([&] { return Append(i, rows->column(i)); });
      if (!status.ok()) return At("column " + stored_.field(i)->name(), status);
      held_bytes += columns_[i]->held_bytes();
    }
    rows_ += rows->num_rows();
    return rows_ >= kRowGroupRows || held_bytes >= kRowGroupHeldBytes ? Flush() : Status::OK();
  }

  Status Flush() override {
    if (rows_ == 0) return Status::OK();
    EncodedChunks group;
    for (const auto& column : columns_) ARROW_RETURN_NOT_OK(Guarded([&] { return column->Finish(group); }));
    return emit_({std::move(group.bytes), std::exchange(rows_, 0), std::move(group.chunks)});
  }

 private:
  Status Append(int i, const Column& column) {
    const arrow::Field& field = *stored_.field(i);
    if (!field.nullable() && column->null_count() > 0) return BadData("it is declared NOT NULL but holds a NULL");
    ARROW_ASSIGN_OR_RAISE(const Column stored, CastExact(column, field.type()));
    return columns_[i]->Append(stored);
  }

  const arrow::Schema& stored_;
  std::unique_ptr<PageFramer> framer_;
  std::vector<std::unique_ptr<ColumnEncoder>> columns_;
  EmitFragment emit_;
  int64_t rows_ = 0;
};

Result<std::shared_ptr<parquet::WriterProperties>> WriterPropertiesFor(const FileOptions& options) {
  ARROW_ASSIGN_OR_RAISE(const Compression compression,
                        ParseCompression(options.compression.empty() ? "snappy" : options.compression));
  if (compression.codec == arrow::Compression::BZ2) {
    return BadUsage("--compression: Parquet has no bzip2; use snappy, zstd, gzip, lz4, brotli or none");
  }
  parquet::WriterProperties::Builder builder;
  // Arrow's LZ4 is Parquet's LZ4_RAW.
  builder.compression(compression.codec == arrow::Compression::LZ4_FRAME ? arrow::Compression::LZ4 : compression.codec);
  if (compression.level) {
    builder.compression_level(*compression.level);
  } else if (compression.codec == arrow::Compression::GZIP) {
    builder.compression_level(6);  // As gzip itself. Arrow's 9 is several times slower for next to nothing.
  }
  return builder.created_by("towline version " TOWLINE_VERSION)
      ->max_row_group_length(std::numeric_limits<int64_t>::max())
      ->enable_store_decimal_as_integer()
      ->disable_write_page_index()
      ->set_size_statistics_level(parquet::SizeStatisticsLevel::None)
      ->build();
}

class ParquetEncoding final : public Encoding {
 public:
  Status Init(const WriteRequest& request) {
    arrow::FieldVector stored;
    arrow::FieldVector portable;
    for (const auto& field : request.schema->fields()) {
      stored.push_back(StoredField(field));
      portable.push_back(stored.back()->WithType(PortableType(stored.back()->type())));
    }
    if (stored.empty()) return BadData("a Parquet file needs at least one column");
    stored_ = arrow::schema(std::move(stored));
    const arrow::Schema recorded(std::move(portable));
    ARROW_ASSIGN_OR_RAISE(layout_.properties, WriterPropertiesFor(request.options));
    ARROW_RETURN_NOT_OK(parquet::arrow::ToParquetSchema(&recorded, *layout_.properties, &layout_.schema));
    ARROW_ASSIGN_OR_RAISE(const auto serialized, arrow::ipc::SerializeSchema(recorded));
    layout_.metadata =
        arrow::key_value_metadata({"ARROW:schema"}, {arrow::util::base64_encode(std::string_view(*serialized))});
    return Status::OK();
  }

  Result<std::unique_ptr<Encoder>> NewEncoder(EmitFragment emit) const override {
    ARROW_ASSIGN_OR_RAISE(auto framer, PageFramer::Make(*layout_.properties));
    return std::make_unique<ParquetEncoder>(*stored_, layout_, std::move(framer), std::move(emit));
  }

  Result<std::unique_ptr<Assembler>> NewAssembler(std::shared_ptr<arrow::io::OutputStream> out) const override {
    return MakeAssembler(layout_, std::move(out));
  }

 private:
  std::shared_ptr<arrow::Schema> stored_;
  FileLayout layout_;
};

}  // namespace
}  // namespace parquet_format

Result<std::unique_ptr<Encoding>> MakeParquetEncoding(const WriteRequest& request, RunContext& /*context*/) {
  auto encoding = std::make_unique<parquet_format::ParquetEncoding>();
  ARROW_RETURN_NOT_OK(parquet_format::Guarded([&] { return encoding->Init(request); }));
  return encoding;
}

}  // namespace towline
