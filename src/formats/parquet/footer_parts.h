// libparquet holds about 1 KB for each column chunk of a footer, ten times its bytes, which would make memory follow a
// file's size. So footers are kept as bytes, and libparquet sees one row group at a time.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace towline::parquet_format {

// Views into a serialized FileMetaData.
struct FooterParts {
  static std::optional<FooterParts> Split(std::string_view footer);

  // What stands before the row groups in a footer that has `groups` of them. `tail` stands after them.
  std::string Head(int64_t total_rows, int64_t groups) const;

  std::string_view before_rows;  // The version and the schema.
  int64_t rows = 0;
  std::string_view before_groups;
  std::vector<std::string_view> row_groups;
  std::string_view tail;
};

}  // namespace towline::parquet_format
