// Reads Arrow IPC. A split is a run of record batches of a file, or the whole of a stream.
#include <arrow/util/byte_size.h>

#include <algorithm>

#include "formats/columns.h"
#include "formats/ipc/input.h"
#include "formats/ipc/ipc.h"
#include "types/cast.h"

namespace towline {
namespace ipc {
namespace {

struct Part {
  InputFile file;
  std::vector<int> positions;  // Of the source's columns, in the batches that an Input gives.
  std::vector<int> stored;     // The columns to read, in the file's order. Empty: all.
  std::optional<int> batches;  // Unset for a stream.
  int64_t rows = 0;
};

// A stored batch may be of any size, and may grow when it is decoded, so each slice is sized by the one before it.
Status EmitSlices(const arrow::RecordBatch& stored, const Part& part, const std::shared_ptr<arrow::Schema>& schema,
                  const Emit& emit) {
  constexpr int64_t kMostRows = 1 << 16;
  constexpr int64_t kMostCodedRows = 256;
  const auto at_column = [&](int i, const auto& result) {
    return result.ok() ? result : At(fmt::format("{}, column {}", part.file.path, schema->field(i)->name()), result);
  };
  const auto rows_that_fit = [&](int64_t rows, int64_t bytes) {
    return std::clamp<int64_t>(std::min(rows, INT64_MAX / kBatchBytes) * kBatchBytes / (bytes + 1), 1, kMostRows);
  };
  if (const Status valid = stored.Validate(); !valid.ok()) {
    return BadData("{}: the Arrow data is damaged ({})", part.file.path, valid.message());
  }
  int64_t stored_bytes = 0;
  int64_t step = kMostRows;
  for (int i = 0; i < schema->num_fields(); ++i) {
    const Column column = stored.column(part.positions[i]);
    ARROW_RETURN_NOT_OK(at_column(i, CheckAndCast(column, column->type())));
    stored_bytes += arrow::util::TotalBufferSize(*column);
    if (!column->type()->Equals(*schema->field(i)->type()) && !arrow::is_decimal(column->type_id())) {
      step = kMostCodedRows;
    }
  }
  step = std::min(step, rows_that_fit(stored.num_rows(), stored_bytes));

  for (int64_t first = 0; first < stored.num_rows();) {
    // A short remainder goes with the slice before it.
    const int64_t left = stored.num_rows() - first;
    const int64_t count = left < step + step / 2 ? left : step;
    arrow::ArrayVector columns;
    for (int i = 0; i < schema->num_fields(); ++i) {
      const arrow::Field& field = *schema->field(i);
      const Column slice = stored.column(part.positions[i])->Slice(first, count);
      ARROW_ASSIGN_OR_RAISE(columns.emplace_back(), at_column(i, CastExact(slice, field.type())));
      if (!field.nullable() && columns.back()->null_count() > 0) {
        return at_column(i, BadData("it holds a NULL, although the file says that it cannot"));
      }
    }
    const Rows rows = arrow::RecordBatch::Make(schema, count, std::move(columns));
    ARROW_RETURN_NOT_OK(emit(rows));
    first += count;
    if (first == stored.num_rows()) break;
    ARROW_ASSIGN_OR_RAISE(const int64_t bytes, arrow::util::ReferencedBufferSize(*rows));
    step = rows_that_fit(count, bytes);
  }
  return Status::OK();
}

class IpcReader final : public Reader {
 public:
  IpcReader(const std::vector<Part>& parts, std::shared_ptr<arrow::Schema> schema)
      : parts_(parts), schema_(std::move(schema)) {}

  Status Read(const Split& split, const Emit& emit) override {
    const Part& part = parts_[split.part];
    if (open_part_ != &part) {
      ARROW_ASSIGN_OR_RAISE(input_, At(part.file.path, Input::Open(part.file, part.stored)));
      open_part_ = &part;
    }
    for (int64_t position = split.begin; position < split.end; ++position) {
      ARROW_ASSIGN_OR_RAISE(const Rows stored, At(part.file.path, input_.ReadAt(static_cast<int>(position))));
      ARROW_RETURN_NOT_OK(EmitSlices(*stored, part, schema_, emit));
    }
    bytes_read_ += split.estimated_bytes;
    return Status::OK();
  }

  int64_t bytes_read() const override { return bytes_read_; }

 private:
  const std::vector<Part>& parts_;
  std::shared_ptr<arrow::Schema> schema_;
  const Part* open_part_ = nullptr;
  Input input_;
  int64_t bytes_read_ = 0;
};

class IpcBlocks final : public BlockStream {
 public:
  IpcBlocks(Input input, const Part& part, std::shared_ptr<arrow::Schema> schema, int64_t block_bytes)
      : input_(std::move(input)), part_(part), schema_(std::move(schema)), block_bytes_(block_bytes) {}

  Result<std::optional<Block>> Next() override {
    constexpr int64_t kOverheadBytesPerColumn = 256;
    arrow::RecordBatchVector batches;
    for (int64_t bytes = 0; !ended_ && bytes < block_bytes_;) {
      ARROW_ASSIGN_OR_RAISE(Rows stored, At(part_.file.path, input_.ReadNext()));
      ended_ = !stored;
      if (ended_) break;
      bytes += arrow::util::TotalBufferSize(*stored) + kOverheadBytesPerColumn * stored->num_columns();
      batches.push_back(std::move(stored));
    }
    if (batches.empty()) return std::nullopt;
    auto decode = [this, batches = std::move(batches)](const Emit& emit) {
      for (const Rows& stored : batches) ARROW_RETURN_NOT_OK(EmitSlices(*stored, part_, schema_, emit));
      return Status::OK();
    };
    const int64_t before = std::exchange(bytes_counted_, input_.bytes_read());
    return Block{std::move(decode), bytes_counted_ - before};
  }

 private:
  Input input_;
  const Part& part_;
  std::shared_ptr<arrow::Schema> schema_;
  int64_t block_bytes_;
  int64_t bytes_counted_ = 0;
  bool ended_ = false;
};

class IpcSource final : public Source {
 public:
  Status Open(ReadRequest request, const RunContext& context) {
    name_ = std::move(request.name);
    CommonColumns columns(std::move(request.select));
    for (InputFile& file : request.files) {
      ARROW_RETURN_NOT_OK(context.CheckStop());
      Part& part = parts_.emplace_back(std::move(file));
      ARROW_ASSIGN_OR_RAISE(Input input, At(part.file.path, Input::Open(part.file)));
      ARROW_ASSIGN_OR_RAISE(part.positions, columns.Add(part.file.path, *input.schema()));
      if (input.positioned()) ARROW_RETURN_NOT_OK(Measure(input, part));
      if (part.file.pipe) pipes_.emplace(parts_.size() - 1, std::move(input));
    }
    schema_ = columns.schema();
    return Status::OK();
  }

  std::string name() const override { return name_; }
  std::shared_ptr<arrow::Schema> schema() const override { return schema_; }

  Result<Plan> MakePlan(const PlanRequest& request) override {
    block_bytes_ = request.split_bytes;
    std::vector<Split> splits;
    int64_t rows = 0;
    bool streams = false;
    for (int64_t index = 0; index < std::ssize(parts_); ++index) {
      const Part& part = parts_[index];
      rows += part.rows;
      streams |= !part.batches;
      AddSplits(part, index, request.split_bytes, splits);
    }
    if (!request.ordered) std::ranges::stable_sort(splits, std::greater(), &Split::estimated_bytes);
    Plan plan = Plan::Of(std::move(splits), streams ? "each stream in order, in blocks" : "record batches", "files");
    if (!streams) plan.exact_rows = plan.estimated_rows = rows;
    return plan;
  }

  Result<std::unique_ptr<Reader>> OpenReader(int /*worker*/, std::stop_token /*unwanted*/) override {
    return std::make_unique<IpcReader>(parts_, schema_);
  }

  Result<std::unique_ptr<BlockStream>> OpenStream(const Split& split) override {
    const Part& part = parts_[split.part];
    ARROW_ASSIGN_OR_RAISE(Input input,
                          part.file.pipe ? pipes_.at(split.part) : At(part.file.path, Input::Open(part.file)));
    return std::make_unique<IpcBlocks>(std::move(input), part, schema_, block_bytes_);
  }

 private:
  static Status Measure(Input& input, Part& part) {
    part.batches = input.batch_count();
    ARROW_ASSIGN_OR_RAISE(part.rows, At(part.file.path, input.CountRows()));
    if (std::ssize(part.positions) == input.schema()->num_fields()) return Status::OK();
    part.stored = part.positions;
    std::ranges::sort(part.stored);
    for (int& position : part.positions)
      position = std::ranges::lower_bound(part.stored, position) - part.stored.begin();
    return Status::OK();
  }

  // The library does not tell the batches' sizes, so they are taken to be equal.
  static void AddSplits(const Part& part, int64_t index, int64_t split_bytes, std::vector<Split>& splits) {
    const int64_t bytes = std::max<int64_t>(part.file.bytes, 0);
    if (!part.batches) {
      splits.push_back({.range = part.file.path, .estimated_bytes = bytes, .part = index, .streamed = true});
      return;
    }
    const int64_t batches = *part.batches;
    const int64_t count = std::min(bytes / split_bytes + 1, batches);
    for (int64_t i = 0; i < count; ++i) {
      const int64_t begin = batches * i / count;
      const int64_t end = batches * (i + 1) / count;
      const auto share = [&](__int128 total) {
        return static_cast<int64_t>(total * end / batches - total * begin / batches);
      };
      splits.push_back({.range = fmt::format("{}, batches {} to {}", part.file.path, begin, end - 1),
                        .estimated_rows = share(part.rows),
                        .estimated_bytes = share(bytes),
                        .part = index,
                        .begin = begin,
                        .end = end});
    }
  }

  std::string name_;
  std::vector<Part> parts_;
  std::map<int64_t, Input> pipes_;  // By part. They stay open, because they can be read only once.
  std::shared_ptr<arrow::Schema> schema_;
  int64_t block_bytes_ = 0;
};

}  // namespace
}  // namespace ipc

Result<std::unique_ptr<Source>> OpenIpcSource(ReadRequest request, RunContext& context) {
  auto source = std::make_unique<ipc::IpcSource>();
  ARROW_RETURN_NOT_OK(source->Open(std::move(request), context));
  return source;
}

}  // namespace towline
