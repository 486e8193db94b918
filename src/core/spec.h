// What to copy, as plain values. Every front end makes a CopySpec, and the engine knows nothing else of it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/location.h"

namespace towline {

// For the side of a copy that is a file. What is unset is detected when reading, and standard when writing.
struct FileOptions {
  std::string format;       // "parquet", "csv", "tsv" or "arrow". Empty: from the extension.
  std::string compression;  // "CODEC" or "CODEC:LEVEL". Empty: from the extension, else the format's default.
  std::optional<char> delimiter;
  std::optional<char> quote;   // '\0': fields are never quoted.
  std::optional<char> escape;  // Unset: a quote is escaped by doubling it.
  std::optional<char> decimal;
  std::optional<std::string> null_text;  // Unset: an unquoted empty field is NULL, and "" is empty text.
  std::string encoding;                  // A name that iconv knows.
  std::string date_format;               // As for strftime, such as "%d/%m/%Y".
  bool header = true;
  bool crlf = false;  // When writing: end lines with CR LF.
  std::optional<int64_t> skip_rows;
  int64_t skip_footer = 0;

  bool operator==(const FileOptions&) const = default;
};

enum class SplitKind { kAuto, kNone, kPhysical, kRange, kStride, kHash, kConditions };

struct SplitSpec {
  SplitKind kind = SplitKind::kAuto;
  std::string by;                    // A column's name or an SQL expression, for kRange, kStride and kHash.
  std::optional<int> count;          // Unset: the source chooses.
  std::optional<std::string> lower;  // For kStride. Bounds never filter.
  std::optional<std::string> upper;
  std::vector<std::string> conditions;  // For kConditions. The first match wins, and a last split takes the rest.
};

struct SourceSpec {
  Location location;
  std::string table;
  std::string query;
  FileOptions file;
  std::vector<std::string> select;  // Column names, in the order wanted. Empty: all.
  std::string where;
  std::optional<int64_t> limit;
  SplitSpec split;
  bool waive_snapshot = false;      // --consistency none: read in parallel even where no snapshot can be shared.
  bool allow_row_security = false;  // Accept a copy that row-level security filters.
};

enum class Mode { kCreate, kAppend, kReplace };

struct TargetSpec {
  Location location;
  std::string table;  // Empty: the source's name.
  FileOptions file;
  Mode mode = Mode::kCreate;
};

struct Rename {
  std::string from;
  std::string to;
};

struct Retype {
  std::string column;  // Its name in the source or after a Rename.
  std::string type;
};

struct CopySpec {
  SourceSpec source;
  TargetSpec target;
  std::vector<Rename> renames;
  std::vector<Retype> retypes;
  std::optional<int> parallel;
  std::optional<int> max_connections;
};

}  // namespace towline
