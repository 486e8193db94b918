#include "cli/bad_rows_file.h"

#include <arrow/array/util.h>
#include <arrow/scalar.h>

#include <filesystem>
#include <fstream>
#include <memory>

#include "connectors/sift.h"

namespace towline::cli {
namespace {

constexpr std::string_view kHeader = "place,reason,row";

// Opened at the end of the run, so that a plan or a refused copy leaves an earlier log alone.
class LogFile {
 public:
  explicit LogFile(std::string path) : path_(std::move(path)) {}

  Status Write(const BadRow& row) {
    arrow::ArrayVector values;
    for (const std::string* text : {&row.place, &row.reason, &row.row}) {
      ARROW_ASSIGN_OR_RAISE(values.emplace_back(), arrow::MakeArrayFromScalar(arrow::StringScalar(*text), 1));
    }
    const auto schema = arrow::schema(arrow::FieldVector(values.size(), arrow::field("", arrow::utf8())));
    ARROW_ASSIGN_OR_RAISE(const std::string line, CsvLineOf(*arrow::RecordBatch::Make(schema, 1, values)));
    return Stream() << line << '\n' ? Status::OK() : SystemError("write to", path_);
  }

  Status Close() { return Stream().flush() ? Status::OK() : SystemError("write to", path_); }

 private:
  std::ofstream& Stream() {
    if (!file_.is_open()) {
      file_.open(path_, std::ios::binary);
      file_ << kHeader << '\n';
    }
    return file_;
  }

  std::string path_;
  std::ofstream file_;
};

}  // namespace

Status LogBadRowsTo(const std::string& path, BadRowsSpec& spec) {
  if (path.empty() || path == "-" || path.ends_with('/') || path.contains("://")) {
    return BadUsage("--bad-rows takes the path of a local file");
  }
  std::error_code ignored;
  if (std::filesystem::is_regular_file(path, ignored) && std::filesystem::file_size(path, ignored) > 0) {
    std::string head(kHeader.size(), '\0');
    std::ifstream(path, std::ios::binary).read(head.data(), std::ssize(head));
    if (head != kHeader) return BadUsage("--bad-rows: {} exists and is not a log of bad rows; name another file", path);
  }
  const auto file = std::make_shared<LogFile>(path);
  spec.log = [file](const BadRow& row) { return file->Write(row); };
  spec.close_log = [file] { return file->Close(); };
  return Status::OK();
}

}  // namespace towline::cli
