// Writes ORC. Each worker has the library write small files in memory, and the Assembler joins their stripes.
#include <arrow/adapters/orc/adapter.h>
#include <arrow/io/memory.h>
#include <arrow/util/byte_size.h>

#include <algorithm>

#include "formats/bytes/compression.h"
#include "formats/orc/file.h"
#include "formats/orc/orc.h"
#include "formats/orc/tail.h"
#include "types/reshape.h"

namespace towline {
namespace orc_format {
namespace {

using arrow::adapters::orc::ORCFileWriter;
using arrow::adapters::orc::WriteOptions;

constexpr int64_t kStripeBytes = 32 << 20;  // Before encoding.

// The nearest type that ORC has and that holds every value.
Type StorableType(const Type& type) {
  arrow::FieldVector fields = type->fields();
  for (auto& field : fields) field = field->WithType(StorableType(field->type()));
  switch (type->id()) {
    case arrow::Type::UINT8:
      return arrow::int16();
    case arrow::Type::UINT16:
      return arrow::int32();
    case arrow::Type::UINT32:
      return arrow::int64();
    case arrow::Type::UINT64:
      return arrow::decimal128(20, 0);
    case arrow::Type::DECIMAL64:
      return PortableType(type);
    case arrow::Type::LIST:
      return arrow::list(fields[0]);
    case arrow::Type::STRUCT:
      return arrow::struct_(fields);
    case arrow::Type::MAP:
      return arrow::map(fields[0]->type()->field(0)->type(), fields[0]->type()->field(1)->type());
    case arrow::Type::NA:
    case arrow::Type::DECIMAL256:
    case arrow::Type::TIME64:
    case arrow::Type::DURATION:
    case arrow::Type::INTERVAL_MONTH_DAY_NANO:
    case arrow::Type::EXTENSION:
      return arrow::utf8();
    default:
      return type;
  }
}

// The format stores the last second of 1969, past its first millisecond, as the first second of 1970.
Status CheckTimestamps(const arrow::ArrayData& data) {
  for (const auto& child : data.child_data) ARROW_RETURN_NOT_OK(CheckTimestamps(*child));
  if (data.type->id() != arrow::Type::TIMESTAMP) return Status::OK();
  constexpr std::array<int64_t, 4> kTicksPerSecond = {1, 1000, 1'000'000, 1'000'000'000};
  const int64_t second = kTicksPerSecond[static_cast<const arrow::TimestampType&>(*data.type).unit()];
  const int64_t* ticks = data.GetValues<int64_t>(1);
  for (int64_t row = 0; row < data.length; ++row) {
    if (ticks[row] < 0 && ticks[row] > -second && ticks[row] >= second / 1000 - second && data.IsValid(row)) {
      return BadData("ORC cannot hold a time within the last second of 1969; give the column --type text");
    }
  }
  return Status::OK();
}

// One of the small files.
class Piece {
 public:
  Status Write(const arrow::RecordBatch& rows, const WriteOptions& options) {
    if (!writer_) {
      ARROW_ASSIGN_OR_RAISE(out_, arrow::io::BufferOutputStream::Create());
      ARROW_ASSIGN_OR_RAISE(writer_, ORCFileWriter::Open(out_.get(), options));
    }
    rows_ += rows.num_rows();
    return writer_->Write(rows);
  }

  int64_t rows() const { return rows_; }

  Result<Fragment> Finish() {
    ARROW_RETURN_NOT_OK(std::exchange(writer_, nullptr)->Close());
    ARROW_ASSIGN_OR_RAISE(const auto file, out_->Finish());
    Tail tail(*OpenReader(std::make_shared<arrow::io::BufferReader>(file)));
    auto stripes = arrow::SliceBuffer(file, kMagic.size(), static_cast<int64_t>(tail.stripe_bytes()));
    return Fragment{{std::move(stripes)}, std::exchange(rows_, 0), std::move(tail)};
  }

 private:
  std::shared_ptr<arrow::io::BufferOutputStream> out_;
  std::unique_ptr<ORCFileWriter> writer_;
  int64_t rows_ = 0;
};

class OrcEncoder final : public Encoder {
 public:
  OrcEncoder(const Reshape& to_storable, const WriteOptions& options, EmitFragment emit)
      : to_storable_(to_storable), options_(options), emit_(std::move(emit)) {}

  Status Write(const Rows& given) override {
    ARROW_ASSIGN_OR_RAISE(const Rows rows, to_storable_.Apply(given));
    for (int i = 0; i < rows->num_columns(); ++i) {
      const Status storable = CheckTimestamps(*rows->column_data(i));
      if (!storable.ok()) return At("column " + rows->column_name(i), storable);
    }
    ARROW_RETURN_NOT_OK(
        piece_.Write(*arrow::RecordBatch::Make(to_storable_.schema(), rows->num_rows(), rows->columns()), options_));
    ARROW_ASSIGN_OR_RAISE(const int64_t bytes, arrow::util::ReferencedBufferSize(*rows));
    held_bytes_ += bytes;
    return held_bytes_ >= kStripeBytes ? Flush() : Status::OK();
  }

  Status Flush() override {
    if (piece_.rows() == 0) return Status::OK();
    held_bytes_ = 0;
    ARROW_ASSIGN_OR_RAISE(Fragment fragment, piece_.Finish());
    return emit_(std::move(fragment));
  }

 private:
  const Reshape& to_storable_;
  const WriteOptions& options_;
  EmitFragment emit_;
  Piece piece_;
  int64_t held_bytes_ = 0;
};

class OrcAssembler final : public Assembler {
 public:
  OrcAssembler(std::shared_ptr<arrow::io::OutputStream> out, Tail empty)
      : out_(std::move(out)), tail_(std::move(empty)) {}

  Status Append(const Fragment& fragment) override {
    tail_.Append(std::any_cast<const Tail&>(fragment.details));
    return out_->Write(fragment.bytes.front());
  }

  Status Finish() override { return out_->Write(tail_.Encode()); }

 private:
  std::shared_ptr<arrow::io::OutputStream> out_;
  Tail tail_;
};

class OrcEncoding final : public Encoding {
 public:
  Status Init(const WriteRequest& request) {
    const std::string& asked = request.options.compression;
    ARROW_ASSIGN_OR_RAISE(const Compression compression, ParseCompression(asked.empty() ? "snappy" : asked));
    if (compression.codec == arrow::Compression::BZ2 || compression.codec == arrow::Compression::BROTLI) {
      return BadUsage("--compression: ORC is written with none, snappy, deflate, zstd or lz4");
    }
    options_.compression =
        compression.codec == arrow::Compression::LZ4_FRAME ? arrow::Compression::LZ4 : compression.codec;
    if (compression.level > 1) options_.compression_strategy = arrow::adapters::orc::CompressionStrategy::kCompression;
    options_.batch_size = 4096;
    to_storable_ = Reshape(request.schema);
    for (int i = 0; i < request.schema->num_fields(); ++i) {
      to_storable_.Cast(i, StorableType(request.schema->field(i)->type()));
    }
    Piece piece;
    ARROW_ASSIGN_OR_RAISE(const Rows none, arrow::RecordBatch::MakeEmpty(to_storable_.schema()));
    ARROW_RETURN_NOT_OK(piece.Write(*none, options_));
    return piece.Finish().Value(&empty_);
  }

  Result<std::unique_ptr<Encoder>> NewEncoder(EmitFragment emit) const override {
    return std::make_unique<OrcEncoder>(to_storable_, options_, std::move(emit));
  }

  Result<std::unique_ptr<Assembler>> NewAssembler(std::shared_ptr<arrow::io::OutputStream> out) const override {
    ARROW_RETURN_NOT_OK(out->Write(kMagic));
    return std::make_unique<OrcAssembler>(std::move(out), std::any_cast<Tail>(empty_.details));
  }

 private:
  Reshape to_storable_;
  WriteOptions options_;
  Fragment empty_;
};

}  // namespace
}  // namespace orc_format

Result<std::unique_ptr<Encoding>> MakeOrcEncoding(const WriteRequest& request, RunContext& /*context*/) {
  auto encoding = std::make_unique<orc_format::OrcEncoding>();
  ARROW_RETURN_NOT_OK(encoding->Init(request));
  return encoding;
}

}  // namespace towline
