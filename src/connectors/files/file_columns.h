// Columns that come from a file's name and not from its contents: Hive folders (year=2024/), and the path itself.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/source.h"
#include "stores/walk.h"
#include "types/canonical.h"

namespace towline::files {

// What the folders named KEY=VALUE in a path say.
struct Partition {
  std::vector<std::string> names;
  std::vector<std::optional<std::string>> values;
};

Partition PartitionOf(std::string_view relative_key);

struct FileColumn {
  std::shared_ptr<arrow::Field> field;
  Column values;  // One for each file.
};

// From the folders below the one that was named. Fails where the files do not all have the same ones.
Result<std::vector<FileColumn>> HiveColumnsOf(const std::vector<Found>& files, const SourceHints& hints);

Result<FileColumn> TextColumn(const std::string& name, const std::vector<std::optional<std::string>>& values);

// `source` with the columns after its own, and then only `select` of them. It was opened with `split_by_file`.
Result<std::unique_ptr<Source>> WithFileColumns(std::unique_ptr<Source> source, std::vector<FileColumn> columns,
                                                const std::vector<std::string>& select, RunContext& context);

}  // namespace towline::files
