#include "formats/registry.h"

#include <arrow/util/string.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <filesystem>
#include <ranges>

#include "formats/avro/avro.h"
#include "formats/compression.h"
#include "formats/csv/csv.h"
#include "formats/ipc/ipc.h"
#include "formats/parquet/parquet.h"

namespace towline {
namespace {

const std::vector<Format>& Formats() {
  static const std::vector<Format> formats = {
      {"parquet", {"parquet", "parq", "pq"}, false, OpenParquetSource, MakeParquetEncoding},
      {"csv", {"csv", "txt"}, true, OpenCsvSource, MakeCsvEncoding, true, true},
      {"tsv", {"tsv", "tab"}, true, OpenCsvSource, MakeCsvEncoding, true, true},
      {"arrow", {"arrow", "arrows", "feather", "ipc"}, false, OpenIpcSource, MakeIpcEncoding},
      {"avro", {"avro"}, false, OpenAvroSource, MakeAvroEncoding},
  };
  return formats;
}

std::filesystem::path WithoutCodec(std::string_view path) {
  const std::filesystem::path name = std::filesystem::path(path).filename();
  return CodecOfPath(path).empty() ? name : name.stem();
}

const Format* FormatOfExtension(std::string_view extension) {
  const std::string lower = arrow::internal::AsciiToLower(extension);
  const auto found = std::ranges::find_if(
      Formats(), [&](const Format& format) { return std::ranges::contains(format.extensions, lower); });
  return found == Formats().end() ? nullptr : &*found;
}

}  // namespace

Result<const Format*> FormatNamed(std::string_view name) {
  if (const Format* format = FormatOfExtension(name)) return format;
  return BadUsage("the format {} is not one of {}", Excerpt(name),
                  fmt::join(Formats() | std::views::transform(&Format::name), ", "));
}

const Format* FormatOfPath(std::string_view path) {
  const std::string extension = WithoutCodec(path).extension().string();
  return extension.empty() ? nullptr : FormatOfExtension(extension.substr(1));
}

Status CheckOptionsApply(const Format& format, const FileOptions& options) {
  const FileOptions general{.format = options.format, .compression = options.compression};
  if (format.text || options == general) return Status::OK();
  return BadUsage("options such as --delimiter, --null and --skip-rows are for CSV and TSV, not for {}", format.name);
}

std::string StemOfPath(std::string_view path) { return WithoutCodec(path).stem().string(); }

}  // namespace towline
