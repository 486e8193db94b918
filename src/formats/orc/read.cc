// Reads ORC. A split is a run of rows of one file.
#include <arrow/array/util.h>
#include <arrow/util/byte_size.h>

#include <algorithm>
#include <set>

#include "formats/columns.h"
#include "formats/orc/columns.h"
#include "formats/orc/file.h"
#include "formats/orc/orc.h"
#include "formats/spool.h"
#include "types/match.h"

namespace towline {
namespace orc_format {
namespace {

constexpr int64_t kUsualCompressionRatio = 4;

struct Stripe {
  int64_t first_row = 0;
  int64_t rows = 0;
  int64_t bytes = 0;
};

struct Part {
  InputFile file;
  std::vector<int> fields;  // For each column of the source, its place in the file.
  std::vector<Type> types;  // And its type there.
  std::vector<Stripe> stripes;
  int64_t index_stride = 0;  // A read can start at any multiple of this in a stripe. 0 where there is no index.
};

// Reads some columns of one file.
class Cursor {
 public:
  Status Open(const Part& part, const std::vector<int>& fields) {
    ARROW_ASSIGN_OR_RAISE(auto file, part.file.open());
    reader_ = OpenReader(std::move(file));
    fields_ = fields;
    std::ranges::sort(fields_);
    rows_ = reader_->createRowReader(orc::RowReaderOptions()
                                         .include(std::list<uint64_t>(fields_.begin(), fields_.end()))
                                         .setUseTightNumericVector(true));
    return Status::OK();
  }

  Status Read(int64_t begin, int64_t end, const std::function<Result<int64_t>()>& visit_batch) {
    constexpr int64_t kMostRows = 32 << 10;
    if (begin != row_) rows_->seekToRow(begin);
    for (row_ = begin; row_ < end;) {
      const int64_t wanted = std::min(step_, end - row_);
      if (!batch_ || std::cmp_not_equal(batch_->capacity, wanted)) batch_ = rows_->createRowBatch(wanted);
      if (!rows_->next(*batch_)) return BadData("it has fewer rows than its footer says");
      row_ += batch_rows();
      ARROW_ASSIGN_OR_RAISE(const int64_t bytes, visit_batch());
      const int64_t fitting = std::clamp<int64_t>(batch_rows() * kBatchBytes / (bytes + 1), 1, kMostRows);
      if (fitting > 2 * step_ || 2 * fitting < step_) step_ = fitting;
    }
    return Status::OK();
  }

  int64_t batch_rows() const { return static_cast<int64_t>(batch_->numElements); }
  const orc::ColumnVectorBatch& Vector(int field) const {
    return *dynamic_cast<orc::StructVectorBatch&>(*batch_).fields.at(std::ranges::lower_bound(fields_, field) -
                                                                     fields_.begin());
  }

 private:
  std::unique_ptr<orc::Reader> reader_;
  std::unique_ptr<orc::RowReader> rows_;
  std::unique_ptr<orc::ColumnVectorBatch> batch_;
  std::vector<int> fields_;
  int64_t row_ = 0;
  int64_t step_ = 256;
};

class OrcReader final : public Reader {
 public:
  OrcReader(const std::vector<Part>& parts, std::shared_ptr<arrow::Schema> schema)
      : parts_(parts), schema_(std::move(schema)) {}

  Status Read(const Split& split, const Emit& emit) override {
    const Part& part = parts_[split.part];
    Status emitted;
    const Status read = Guarded([&] {
      if (std::exchange(open_part_, &part) != &part) ARROW_RETURN_NOT_OK(cursor_.emplace().Open(part, part.fields));
      return cursor_->Read(split.begin, split.end, [&]() -> Result<int64_t> {
        ARROW_ASSIGN_OR_RAISE(const Rows rows, Convert(part));
        emitted = emit(rows);
        ARROW_RETURN_NOT_OK(emitted);
        return arrow::util::TotalBufferSize(*rows);
      });
    });
    bytes_read_ += split.estimated_bytes / kUsualCompressionRatio;
    return emitted.ok() ? At(part.file.path, read) : emitted;
  }

  int64_t bytes_read() const override { return bytes_read_; }

 private:
  Result<Rows> Convert(const Part& part) const {
    arrow::ArrayVector columns;
    for (int i = 0; i < schema_->num_fields(); ++i) {
      const auto data = ToArrow(cursor_->Vector(part.fields[i]), part.types[i]);
      Result<Column> column =
          data.ok() ? CheckAndCast(arrow::MakeArray(*data), schema_->field(i)->type()) : data.status();
      if (!column.ok()) return At("column " + schema_->field(i)->name(), column.status());
      columns.push_back(*std::move(column));
    }
    return arrow::RecordBatch::Make(schema_, cursor_->batch_rows(), std::move(columns));
  }

  const std::vector<Part>& parts_;
  std::shared_ptr<arrow::Schema> schema_;
  const Part* open_part_ = nullptr;
  std::optional<Cursor> cursor_;
  int64_t bytes_read_ = 0;
};

bool HasTimestamps(const arrow::DataType& type) {
  return type.id() == arrow::Type::TIMESTAMP ||
         std::ranges::any_of(type.fields(), [](const auto& field) { return HasTimestamps(*field->type()); });
}

class OrcSource final : public Source {
 public:
  OrcSource(ReadRequest request, RunContext& context) : request_(std::move(request)), context_(context) {}

  Status Open() {
    for (InputFile& file : request_.files) ARROW_RETURN_NOT_OK(SpoolPipe(file, context_));
    ARROW_RETURN_NOT_OK(ReadFooters());
    return request_.hints.settle_types ? SettleUnits() : Status::OK();
  }

  std::string name() const override { return request_.name; }
  std::shared_ptr<arrow::Schema> schema() const override { return schema_; }

  Result<Plan> MakePlan(const PlanRequest& request) override {
    std::vector<Split> splits;
    for (int64_t index = 0; index < std::ssize(parts_); ++index) {
      for (const Stripe& stripe : parts_[index].stripes) AddSplits(index, stripe, request.split_bytes, splits);
    }
    for (Split& split : splits) {
      split.estimated_rows = split.end - split.begin;
      split.range = fmt::format("{}, rows {} to {}", parts_[split.part].file.path, split.begin, split.end - 1);
    }
    Plan plan = Plan::Of(std::move(splits), "row ranges of stripes", "files");
    plan.exact_rows = plan.estimated_rows;
    return plan;
  }

  Result<std::unique_ptr<Reader>> OpenReader(int /*worker*/, std::stop_token /*unwanted*/) override {
    return std::make_unique<OrcReader>(parts_, schema_);
  }

  Status Widen() override {
    context_.Note("some timestamps have nanoseconds, so the copy started again with that unit");
    return SettleUnits();
  }

 private:
  Status ReadFooters() {
    CommonColumns columns(request_.select);
    parts_.clear();
    for (const InputFile& file : request_.files) {
      ARROW_RETURN_NOT_OK(context_.CheckStop());
      Part& part = parts_.emplace_back(file);
      ARROW_ASSIGN_OR_RAISE(const auto fields, At(file.path, Guarded([&] { return ReadFooter(part); })));
      ARROW_ASSIGN_OR_RAISE(part.fields, columns.Add(file.path, arrow::Schema(fields)));
      for (const int field : part.fields) part.types.push_back(fields[field]->type());
    }
    schema_ = columns.schema();
    return Status::OK();
  }

  Result<arrow::FieldVector> ReadFooter(Part& part) const {
    ARROW_ASSIGN_OR_RAISE(auto file, part.file.open());
    const auto reader = orc_format::OpenReader(std::move(file));
    const orc::Type& row = reader->getType();
    if (row.getKind() != orc::STRUCT) return BadData("it holds single values, not rows");
    arrow::FieldVector fields;
    for (uint64_t i = 0; i < row.getSubtypeCount(); ++i) {
      const std::string& name = row.getFieldName(i);
      const bool nano = FindColumn(nano_columns_, name).has_value();
      const Result<Type> type = ArrowTypeOf(*row.getSubtype(i), nano ? arrow::TimeUnit::NANO : arrow::TimeUnit::MICRO);
      if (request_.select.empty() || FindColumn(request_.select, name)) ARROW_RETURN_NOT_OK(At("column " + name, type));
      fields.push_back(arrow::field(name, type.ValueOr(arrow::null())));
    }
    // Hive keeps a transactional table's changes in such rows.
    if (fields.size() == 6 && fields[0]->name() == "operation" && fields[1]->name() == "originalTransaction") {
      return BadData("it is part of a Hive ACID table, whose files are not its rows");
    }
    part.index_stride = static_cast<int64_t>(reader->getRowIndexStride());
    int64_t rows = 0;
    for (uint64_t i = 0; i < reader->getNumberOfStripes(); ++i) {
      const auto stripe = reader->getStripe(i);
      const auto count = static_cast<int64_t>(stripe->getNumberOfRows());
      if (count > 0) part.stripes.push_back({rows, count, static_cast<int64_t>(stripe->getLength())});
      rows += count;
    }
    if (std::cmp_not_equal(rows, reader->getNumberOfRows())) return BadData("its stripes do not add up to its rows");
    return fields;
  }

  Status SettleUnits() {
    const size_t before = nano_columns_.size();
    for (int column = 0; column < schema_->num_fields(); ++column) {
      if (!HasTimestamps(*schema_->field(column)->type())) continue;
      const Status scanned = Scan(column);
      if (FaultOf(scanned) != Fault::kWidened) ARROW_RETURN_NOT_OK(scanned);
      if (!scanned.ok()) nano_columns_.push_back(schema_->field(column)->name());
    }
    return nano_columns_.size() > before ? ReadFooters() : Status::OK();
  }

  Status Scan(int column) const {
    for (const Part& part : parts_) {
      if (part.stripes.empty()) continue;
      Cursor cursor;
      ARROW_RETURN_NOT_OK(At(
          part.file.path, Guarded([&] {
            ARROW_RETURN_NOT_OK(cursor.Open(part, {part.fields[column]}));
            return cursor.Read(0, part.stripes.back().first_row + part.stripes.back().rows, [&]() -> Result<int64_t> {
              ARROW_RETURN_NOT_OK(context_.CheckStop());
              ARROW_ASSIGN_OR_RAISE(const auto data, ToArrow(cursor.Vector(part.fields[column]), part.types[column]));
              return arrow::util::TotalBufferSize(*data);
            });
          })));
    }
    return Status::OK();
  }

  // Joins small stripes, and cuts large ones where their index allows.
  void AddSplits(int64_t part, const Stripe& stripe, int64_t split_bytes, std::vector<Split>& splits) const {
    const int64_t bytes = stripe.bytes * kUsualCompressionRatio;
    const int64_t end = stripe.first_row + stripe.rows;
    if (!splits.empty() && splits.back().part == part && splits.back().estimated_bytes + bytes <= split_bytes) {
      splits.back().end = end;
      splits.back().estimated_bytes += bytes;
      return;
    }
    const int64_t stride = parts_[part].index_stride > 0 ? parts_[part].index_stride : stripe.rows;
    const int64_t pieces = std::max<int64_t>(bytes / std::max<int64_t>(split_bytes, 1), 1);
    const int64_t step = (stripe.rows / pieces / stride + 1) * stride;
    for (int64_t row = stripe.first_row; row < end; row += step) {
      const int64_t rows = std::min(step, end - row);
      splits.push_back({.estimated_bytes = static_cast<int64_t>(__int128{bytes} * rows / stripe.rows),
                        .part = part,
                        .begin = row,
                        .end = row + rows});
    }
  }

  ReadRequest request_;
  RunContext& context_;
  std::vector<Part> parts_;
  std::vector<std::string> nano_columns_;
  std::shared_ptr<arrow::Schema> schema_;
};

}  // namespace
}  // namespace orc_format

Result<std::unique_ptr<Source>> OpenOrcSource(ReadRequest request, RunContext& context) {
  auto source = std::make_unique<orc_format::OrcSource>(std::move(request), context);
  ARROW_RETURN_NOT_OK(source->Open());
  return source;
}

}  // namespace towline
