#include "formats/parquet/read/reader.h"

#include <algorithm>

#include "formats/parquet/library.h"
#include "formats/parquet/read/column_decoder.h"
#include "formats/parquet/read/plain_lists.h"

namespace towline::parquet_format {
namespace {

// In a wide table a batch outgrows the cache sooner than have each column pay its overheads for a handful of rows.
constexpr int64_t kLeastBytesPerColumn = 8 << 10;
constexpr int64_t kMostBatchRows = 32 << 10;

// Where some values are far larger than the footer suggests, a batch ends early at about this size.
constexpr int64_t kMostBatchBytes = 16 << 20;

constexpr int64_t kPageBufferBytes = 8 << 20;  // For all columns together.

// Moves forwards through one row group.
class RowGroupCursor {
 public:
  RowGroupCursor(const Dataset& dataset, const RowGroup& group)
      : dataset_(dataset), group_(group), row_(group.first_row) {}

  Status Open(const OpenFile& file) {
    const int columns = dataset_.schema()->num_fields();
    const int64_t row_bytes = (group_.bytes / group_.rows) + 1;
    batch_rows_ = std::clamp<int64_t>(
        std::clamp(columns * kLeastBytesPerColumn, kBatchBytes, kMostBatchBytes / 4) / row_bytes, 1, kMostBatchRows);
    if (batch_rows_ > 64) batch_rows_ &= ~int64_t{63};  // Whole groups of bit-packed values.
    decoders_.resize(columns);
    decoded_.resize(columns);
    const auto metadata = file.footer->WithRowGroup(group_.index);
    ARROW_RETURN_NOT_OK(RecordPlainLists(*metadata, file.types));
    const auto chunks = metadata->RowGroup(0);
    return ForEachColumn([&](int i) {
      const FieldRequest request{.file = file.bytes,
                                 .metadata = metadata,
                                 .leaves = file.footer->leaves[file.fields[i]],
                                 .flat = file.footer->IsFlat(file.fields[i]),
                                 .file_type = file.types[i],
                                 .type = dataset_.schema()->field(i)->type(),
                                 .int96_unit = dataset_.int96_unit(i),
                                 .batch_rows = batch_rows_,
                                 .batch_bytes = std::max(kMostBatchBytes / columns, kBatchBytes),
                                 .buffer_bytes = std::clamp<int64_t>(kPageBufferBytes / columns, 16 << 10, 256 << 10)};
      for (const int leaf : request.leaves) stored_bytes_ += chunks->ColumnChunk(leaf)->total_compressed_size();
      return MakeColumnDecoder(request).Value(&decoders_[i]);
    });
  }

  bool CanReach(const RowGroup& group, int64_t row) const { return &group == &group_ && row >= row_; }

  // The share of the file's bytes that the rows before `row` take.
  int64_t StoredBytesBefore(int64_t row) const {
    return static_cast<int64_t>(__int128{stored_bytes_} * (row - group_.first_row) / group_.rows);
  }

  Status Read(int64_t begin, int64_t end, const Emit& emit) {
    if (begin > row_) ARROW_RETURN_NOT_OK(ForEachColumn([&](int i) { return decoders_[i]->Skip(begin - row_); }));
    for (row_ = begin; row_ < end;) {
      const int64_t step_end = std::min(end, row_ + batch_rows_);
      while (row_ < step_end) {
        ARROW_ASSIGN_OR_RAISE(Rows rows, NextBatch(step_end - row_));
        row_ += rows->num_rows();
        ARROW_RETURN_NOT_OK(emit(std::move(rows)));
      }
    }
    return Status::OK();
  }

 private:
  // As many rows as the column that stopped first has. The others keep their rest for the next call.
  Result<Rows> NextBatch(int64_t wanted) {
    int64_t rows = wanted;
    ARROW_RETURN_NOT_OK(ForEachColumn([&](int i) {
      if (!decoded_[i]) ARROW_RETURN_NOT_OK(decoders_[i]->Read(wanted).Value(&decoded_[i]));
      rows = std::min(rows, decoded_[i]->length());
      return Status::OK();
    }));
    arrow::ArrayVector columns;
    columns.reserve(decoded_.size());
    for (Column& column : decoded_) {
      if (column->length() == rows) {
        columns.push_back(std::exchange(column, nullptr));
      } else {
        columns.push_back(column->Slice(0, rows));
        column = column->Slice(rows);
      }
    }
    return arrow::RecordBatch::Make(dataset_.schema(), rows, std::move(columns));
  }

  template <typename Step>
  Status ForEachColumn(Step step) {
    for (int i = 0; std::cmp_less(i, decoders_.size()); ++i) {
      const Status status = Guarded([&] { return step(i); });
      if (status.ok()) continue;
      return At(fmt::format("{}, row group {}, column {}", dataset_.path(group_.file), group_.index,
                            dataset_.schema()->field(i)->name()),
                AsDamage(status));
    }
    return Status::OK();
  }

  const Dataset& dataset_;
  const RowGroup& group_;
  int64_t row_;
  int64_t batch_rows_ = 0;
  int64_t stored_bytes_ = 0;
  std::vector<std::unique_ptr<ColumnDecoder>> decoders_;
  arrow::ArrayVector decoded_;
};

class RowRangeReader final : public Reader {
 public:
  RowRangeReader(Dataset& dataset, RunContext& context) : dataset_(dataset), context_(context) {}

  Status Read(const Split& split, const Emit& emit) override {
    for (int64_t row = split.begin; row < split.end;) {
      ARROW_RETURN_NOT_OK(context_.CheckStop());
      const RowGroup& group = dataset_.row_groups()[dataset_.RowGroupOf(row)];
      const int64_t group_end = group.first_row + group.rows;
      const int64_t end = std::min(split.end, group_end);
      // A later range of the same row group carries on, so that no worker decodes a page or a dictionary twice.
      if (!cursor_ || !cursor_->CanReach(group, row)) ARROW_RETURN_NOT_OK(OpenCursor(group));
      ARROW_RETURN_NOT_OK(cursor_->Read(row, end, emit));
      bytes_read_ += cursor_->StoredBytesBefore(end) - cursor_->StoredBytesBefore(row);
      if (end == group_end) cursor_.reset();
      row = end;
    }
    return Status::OK();
  }

  int64_t bytes_read() const override { return bytes_read_; }

 private:
  Status OpenCursor(const RowGroup& group) {
    cursor_.reset();
    if (file_index_ != group.file) {
      file_ = {};
      ARROW_ASSIGN_OR_RAISE(file_, dataset_.Open(group.file));
      file_index_ = group.file;
    }
    cursor_.emplace(dataset_, group);
    return Guarded([&] { return cursor_->Open(file_); });
  }

  Dataset& dataset_;
  RunContext& context_;
  int file_index_ = -1;
  OpenFile file_;
  std::optional<RowGroupCursor> cursor_;
  int64_t bytes_read_ = 0;
};

}  // namespace

std::unique_ptr<Reader> MakeRowRangeReader(Dataset& dataset, RunContext& context) {
  return std::make_unique<RowRangeReader>(dataset, context);
}

}  // namespace towline::parquet_format
