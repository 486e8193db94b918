
#include <algorithm>

#include "formats/parquet/parquet.h"
#include "formats/parquet/read/dataset.h"
#include "formats/parquet/read/reader.h"
#include "formats/spool.h"

namespace towline {
namespace parquet_format {
namespace {

std::string DescribeRows(const Dataset& dataset, int64_t begin, int64_t end) {
  const RowGroup& first = dataset.row_groups()[dataset.RowGroupOf(begin)];
  const RowGroup& last = dataset.row_groups()[dataset.RowGroupOf(end - 1)];
  const std::string& path = dataset.path(first.file);
  if (first.file != last.file) {
    return fmt::format("{} row group {} to {} row group {}", path, first.index, dataset.path(last.file), last.index);
  }
  if (first.index != last.index) return fmt::format("{} row groups {} to {}", path, first.index, last.index);
  if (end - begin == first.rows) return fmt::format("{} row group {}", path, first.index);
  return fmt::format("{} row group {}, rows {} to {}", path, first.index, begin - first.first_row,
                     end - 1 - first.first_row);
}

// Joins or cuts row groups, whichever comes nearer to `split_bytes`.
std::vector<Split> CutSplits(const Dataset& dataset, int64_t split_bytes) {
  // Each worker that reads a part of a row group decodes its dictionaries, so where there are many they stay whole.
  constexpr size_t kManyRowGroups = 16;
  constexpr int64_t kUsualSplitBytes = 4 << 20;
  constexpr int64_t kWholeGroupBytes = 24 << 20;
  const bool keep_whole = dataset.row_groups().size() >= kManyRowGroups && split_bytes >= kUsualSplitBytes;
  const int64_t cut_bytes = keep_whole ? std::max(split_bytes, kWholeGroupBytes) : split_bytes;
  std::vector<Split> splits;
  bool joinable = false;
  for (const RowGroup& group : dataset.row_groups()) {
    const int64_t pieces = std::clamp<int64_t>((group.bytes + (cut_bytes / 2)) / cut_bytes, 1, group.rows);
    if (joinable && dataset.request().split_by_file) joinable = splits.back().part == group.file;
    if (pieces == 1 && joinable && splits.back().estimated_bytes + (group.bytes / 2) <= split_bytes) {
      splits.back().end += group.rows;
      splits.back().estimated_bytes += group.bytes;
      continue;
    }
    const auto cut = [&](int64_t piece) {
      return group.first_row + static_cast<int64_t>(__int128{group.rows} * piece / pieces);
    };
    for (int64_t piece = 0; piece < pieces; ++piece) {
      splits.push_back(
          {.estimated_bytes = group.bytes / pieces, .part = group.file, .begin = cut(piece), .end = cut(piece + 1)});
    }
    joinable = pieces == 1;
  }
  for (Split& split : splits) {
    split.estimated_rows = split.end - split.begin;
    split.range = DescribeRows(dataset, split.begin, split.end);
  }
  return splits;
}

class ParquetSource final : public Source {
 public:
  ParquetSource(ReadRequest request, RunContext& context) : dataset_(std::move(request), context), context_(context) {}

  Status Open() { return dataset_.Survey(/*scan_int96=*/dataset_.request().hints.settle_types); }

  std::string name() const override { return dataset_.request().name; }
  std::shared_ptr<arrow::Schema> schema() const override { return dataset_.schema(); }

  Result<Plan> MakePlan(const PlanRequest& request) override {
    const size_t groups = dataset_.row_groups().size();
    const size_t files = dataset_.request().files.size();
    Plan plan = Plan::Of(CutSplits(dataset_, std::max<int64_t>(request.split_bytes, 1)),
                         fmt::format("row ranges of {} row group{} in {} file{}", groups, groups == 1 ? "" : "s", files,
                                     files == 1 ? "" : "s"),
                         "files");
    plan.exact_rows = dataset_.rows();
    return plan;
  }

  Result<std::unique_ptr<Reader>> OpenReader(int /*worker*/, std::stop_token /*unwanted*/) override {
    return MakeRowRangeReader(dataset_, context_);
  }

  Status Widen() override {
    ARROW_RETURN_NOT_OK(dataset_.Survey(/*scan_int96=*/true));
    context_.Note("some INT96 timestamps have nanoseconds, so the copy started again with that unit");
    return Status::OK();
  }

 private:
  Dataset dataset_;
  RunContext& context_;
};

}  // namespace
}  // namespace parquet_format

Result<std::unique_ptr<Source>> OpenParquetSource(ReadRequest request, RunContext& context) {
  for (InputFile& file : request.files) ARROW_RETURN_NOT_OK(SpoolPipe(file, context));
  auto source = std::make_unique<parquet_format::ParquetSource>(std::move(request), context);
  ARROW_RETURN_NOT_OK(source->Open());
  return source;
}

}  // namespace towline
