#include "formats/parquet/read/dataset.h"

#include <parquet/column_reader.h>
#include <parquet/file_reader.h>

#include <algorithm>
#include <array>

#include "formats/columns.h"
#include "formats/parquet/library.h"
#include "formats/parquet/read/int96.h"
#include "formats/parquet/stored_types.h"

namespace towline::parquet_format {
namespace {

bool IsInt96(const Footer& footer, int leaf) {
  return footer.metadata->schema()->Column(leaf)->physical_type() == parquet::Type::INT96;
}

struct Int96Units {
  bool micro = true;
  bool nano = true;
};

void NarrowToUnitsThatFit(const OpenFile& file, int leaf, Int96Units& units) {
  constexpr int kStep = 1024;
  std::array<parquet::Int96, kStep> values{};
  std::array<int16_t, kStep> definitions{};
  std::array<int16_t, kStep> repetitions{};
  for (int group = 0; group < std::ssize(file.footer->parts.row_groups); ++group) {
    const auto reader =
        parquet::ParquetFileReader::Open(file.bytes, ReadingProperties(), file.footer->WithRowGroup(group));
    const auto column = std::static_pointer_cast<parquet::Int96Reader>(reader->RowGroup(0)->Column(leaf));
    int64_t count = 0;
    while (column->ReadBatch(kStep, definitions.data(), repetitions.data(), values.data(), &count) > 0) {
      for (const parquet::Int96& value : std::span(values).first(count)) {
        units.micro = units.micro && Int96ToUnit(value, arrow::TimeUnit::MICRO);
        units.nano = units.nano && Int96ToUnit(value, arrow::TimeUnit::NANO);
      }
    }
  }
}

}  // namespace

Status Dataset::Survey(bool scan_int96) {
  ARROW_RETURN_NOT_OK(ReadFooters());
  // libparquet, which decodes nested fields, would cut their values to the unit without a word.
  if (!has_int96_ || !(scan_int96 || has_nested_int96_)) return Status::OK();
  ARROW_RETURN_NOT_OK(ScanInt96());
  return int96_nano_columns_.empty() ? Status::OK() : ReadFooters();
}

Result<OpenFile> Dataset::OpenFooter(int file) {
  OpenFile open;
  ARROW_ASSIGN_OR_RAISE(open.bytes, request_.files[file].open());
  const std::scoped_lock lock(mutex_);
  if (latest_file_ != file) {
    ARROW_ASSIGN_OR_RAISE(latest_footer_, At(path(file), Footer::Read(open.bytes)));
    latest_file_ = file;
  }
  open.footer = latest_footer_;
  return open;
}

Result<OpenFile> Dataset::Open(int file) {
  ARROW_ASSIGN_OR_RAISE(OpenFile open, OpenFooter(file));
  ARROW_ASSIGN_OR_RAISE(const auto schema, At(path(file), FileSchema(file, *open.footer)));
  open.fields = fields_[file];
  for (const int field : open.fields) open.types.push_back(schema->field(field)->type());
  return open;
}

Result<std::shared_ptr<arrow::Schema>> Dataset::FileSchema(int file, const Footer& footer) const {
  ARROW_ASSIGN_OR_RAISE(auto schema, footer.ArrowSchema(arrow::TimeUnit::MICRO));
  if (int96_nano_columns_.empty()) return schema;
  ARROW_ASSIGN_OR_RAISE(const auto in_nanos, footer.ArrowSchema(arrow::TimeUnit::NANO));
  arrow::FieldVector fields = schema->fields();
  for (const int column : int96_nano_columns_) fields[fields_[file][column]] = in_nanos->field(fields_[file][column]);
  return arrow::schema(std::move(fields));
}

Status Dataset::ReadFooters() {
  CommonColumns columns(request_.select);
  fields_.resize(request_.files.size());
  row_groups_.clear();
  for (int file = 0; std::cmp_less(file, request_.files.size()); ++file) {
    ARROW_RETURN_NOT_OK(context_.CheckStop());
    ARROW_ASSIGN_OR_RAISE(const OpenFile open, OpenFooter(file));
    const Footer& footer = *open.footer;
    ARROW_ASSIGN_OR_RAISE(const auto schema, At(path(file), FileSchema(file, footer)));
    arrow::FieldVector restored = schema->fields();
    std::ranges::transform(restored, restored.begin(), RestoredField);
    ARROW_ASSIGN_OR_RAISE(fields_[file], columns.Add(path(file), arrow::Schema(std::move(restored))));
    ARROW_RETURN_NOT_OK(At(path(file), AsDamage(Guarded([&] { return ListRowGroups(file, footer); }))));
    for (const int field : fields_[file]) {
      if (std::ranges::none_of(footer.leaves[field], [&](int leaf) { return IsInt96(footer, leaf); })) continue;
      has_int96_ = true;
      has_nested_int96_ = has_nested_int96_ || !footer.IsFlat(field);
    }
  }
  schema_ = columns.schema();
  return Status::OK();
}

Status Dataset::ListRowGroups(int file, const Footer& footer) {
  constexpr int64_t kMostRows = int64_t{1} << 40;
  const int64_t first_row = rows();
  for (int index = 0; index < std::ssize(footer.parts.row_groups); ++index) {
    const auto owner = footer.WithRowGroup(index);
    const auto metadata = owner->RowGroup(0);
    RowGroup group{.file = file, .index = index, .first_row = rows(), .rows = metadata->num_rows()};
    if (group.rows < 0 || group.rows > kMostRows) return Failure("row group {} has {} rows", index, group.rows);
    if (group.rows == 0) continue;
    for (const int field : fields_[file]) {
      for (const int leaf : footer.leaves[field]) {
        const auto chunk = metadata->ColumnChunk(leaf);
        if (!chunk->file_path().empty()) return BadData("it only describes other Parquet files; name those instead");
        if (footer.IsFlat(field) ? chunk->num_values() != group.rows : chunk->num_values() < group.rows) {
          return Failure("row group {} has {} rows, but a column has {}", index, group.rows, chunk->num_values());
        }
      }
      group.bytes += footer.DecodedBytes(*metadata, field);
    }
    row_groups_.push_back(group);
  }
  // Some writers leave the total at 0.
  if (const int64_t total = footer.parts.rows; total != 0 && total != rows() - first_row) {
    return Failure("its footer counts {} rows, but its row groups have {}", total, rows() - first_row);
  }
  return Status::OK();
}

Status Dataset::ScanInt96() {
  std::vector<Int96Units> units(schema_->num_fields());
  for (int file = 0; std::cmp_less(file, request_.files.size()); ++file) {
    ARROW_ASSIGN_OR_RAISE(const OpenFile open, OpenFooter(file));
    for (int column = 0; column < schema_->num_fields(); ++column) {
      ARROW_RETURN_NOT_OK(context_.CheckStop());
      const Status status = Guarded([&] {
        for (const int leaf : open.footer->leaves[fields_[file][column]]) {
          if (IsInt96(*open.footer, leaf)) NarrowToUnitsThatFit(open, leaf, units[column]);
        }
        if (units[column].micro || units[column].nano) return Status::OK();
        return BadData(
            "its INT96 timestamps have nanoseconds and also years outside 1677 to 2262, which no one type holds; "
            "leave it out with --select");
      });
      ARROW_RETURN_NOT_OK(
          At(fmt::format("{}, column {}", path(file), schema_->field(column)->name()), AsDamage(status)));
      if (!units[column].micro) int96_nano_columns_.insert(column);
    }
  }
  return Status::OK();
}

size_t Dataset::RowGroupOf(int64_t row) const {
  return std::ranges::upper_bound(row_groups_, row, {}, &RowGroup::first_row) - row_groups_.begin() - 1;
}

}  // namespace towline::parquet_format
