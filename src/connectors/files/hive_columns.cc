#include <arrow/array/builder_binary.h>
#include <arrow/util/uri.h>
#include <fmt/ranges.h>

#include <ranges>

#include "connectors/files/file_columns.h"
#include "types/cast.h"
#include "types/match.h"

namespace towline::files {
namespace {

constexpr std::string_view kNullFolder = "__HIVE_DEFAULT_PARTITION__";

// A guess is taken only where it writes every value back as it was: month=01 stays text.
Column GuessType(const Column& text) {
  if (text->null_count() == text->length()) return text;
  for (const Type& type : {arrow::int64(), arrow::date32()}) {
    const Result<Column> typed = CastExact(text, type);
    if (!typed.ok()) continue;
    const Result<Column> again = CastExact(*typed, arrow::utf8());
    if (again.ok() && (*again)->Equals(text)) return *typed;
  }
  return text;
}

}  // namespace

Partition PartitionOf(std::string_view relative_key) {
  Partition partition;
  const std::string_view folders = relative_key.substr(0, relative_key.rfind('/') + 1);
  for (const auto step : std::views::split(folders, '/')) {
    const std::string_view folder(step);
    const size_t equals = folder.find('=');
    if (equals == std::string_view::npos || equals == 0) continue;
    const std::string_view value = folder.substr(equals + 1);
    partition.names.push_back(arrow::util::UriUnescape(folder.substr(0, equals)));
    partition.values.push_back(value == kNullFolder ? std::nullopt : std::optional(arrow::util::UriUnescape(value)));
  }
  return partition;
}

Result<FileColumn> TextColumn(const std::string& name, const std::vector<std::optional<std::string>>& values) {
  arrow::StringBuilder builder;
  for (const auto& value : values) ARROW_RETURN_NOT_OK(value ? builder.Append(*value) : builder.AppendNull());
  ARROW_ASSIGN_OR_RAISE(Column text, builder.Finish());
  if (!text->ValidateFull().ok()) return BadData("column {}: a file's or folder's name is not UTF-8", name);
  return FileColumn{arrow::field(name, arrow::utf8()), std::move(text)};
}

Result<std::vector<FileColumn>> HiveColumnsOf(const std::vector<Found>& files, const SourceHints& hints) {
  const std::vector<std::string> names = PartitionOf(files.front().relative_key()).names;
  std::vector<std::vector<std::optional<std::string>>> values(names.size());
  for (const Found& file : files) {
    Partition partition = PartitionOf(file.relative_key());
    if (partition.names != names) {
      return Failure("{} is in folders for the columns ({}), but {} for ({}); name one kind with a glob",
                     files.front().relative_key(), fmt::join(names, ", "), file.relative_key(),
                     fmt::join(partition.names, ", "));
    }
    for (size_t i = 0; i < names.size(); ++i) values[i].push_back(std::move(partition.values[i]));
  }

  const auto hinted = std::ranges::to<std::vector>(std::views::keys(hints.types));
  std::vector<FileColumn> columns;
  for (size_t i = 0; i < names.size(); ++i) {
    ARROW_ASSIGN_OR_RAISE(FileColumn column, TextColumn(names[i], values[i]));
    if (!FindColumn(hinted, names[i])) column.values = GuessType(column.values);
    column.field = column.field->WithType(column.values->type());
    columns.push_back(std::move(column));
  }
  return columns;
}

}  // namespace towline::files
