#include "connectors/files/target.h"

#include <algorithm>
#include <filesystem>

#include "connectors/files/files.h"
#include "connectors/files/inputs.h"
#include "formats/compression.h"
#include "formats/registry.h"
#include "stores/local/listing.h"

namespace towline {
namespace {

namespace fs = std::filesystem;

fs::path Resolved(const std::string& path) {
  std::error_code ignored;
  const fs::path resolved = fs::weakly_canonical(fs::absolute(path, ignored), ignored);
  return resolved.has_filename() ? resolved : resolved.parent_path();
}

bool Holds(const fs::path& outer, const fs::path& inner) {
  return std::ranges::mismatch(outer, inner).in1 == outer.end();
}

Result<bool> FolderHoldsData(const std::string& path) {
  std::error_code error;
  for (fs::directory_iterator entry(path, error); !error && entry != fs::directory_iterator(); entry.increment(error)) {
    const std::string name = entry->path().filename().string();
    if (!local::IsHiddenName(name) || name == "_delta_log") return true;
  }
  if (error) return Failure("cannot list {}: {}", path, error.message());
  return false;
}

Status InspectLineEnds(const InputFile& input, const FileOptions& options, files::Existing& existing) {
  ARROW_ASSIGN_OR_RAISE(const auto file, input.open());
  ARROW_ASSIGN_OR_RAISE(const auto head, file->ReadAt(0, 1 << 20));
  const std::string_view text(*head);
  if (text.contains('\0')) return Failure("{} is in UTF-16 or is not text, and cannot be appended to", input.path);
  const size_t line_end = text.find_first_of("\r\n");
  existing.crlf = options.crlf || (line_end != std::string_view::npos && text.substr(line_end).starts_with("\r\n"));
  ARROW_ASSIGN_OR_RAISE(const auto last, file->ReadAt(input.bytes - 1, 1));
  existing.ends_in_mid_line = std::string_view(*last) != "\n";
  return Status::OK();
}

}  // namespace

bool IsFolderTarget(const Location& location) { return location.path().ends_with('/'); }

Result<const Format*> FormatOfTarget(const TargetSpec& spec) {
  const std::string path(spec.location.path());
  if (!spec.file.format.empty()) return FormatNamed(spec.file.format);
  if (IsFolderTarget(spec.location)) return FormatNamed("parquet");
  if (const Format* format = FormatOfPath(path)) return format;
  if (local::IsPipe(path)) return FormatNamed("csv");
  return BadUsage("the name of {} does not tell its format; give --format, or end it with / for a folder", path);
}

Status CheckReplaceable(const std::string& target, const std::string& source) {
  if (local::IsPipe(target)) return Status::OK();
  const fs::path replaced = Resolved(target);
  if (Holds(replaced, Resolved("."))) return Failure("{} holds the working folder, so it is not replaced", target);
  if (source.empty() || local::IsPipe(source)) return Status::OK();
  const auto is_inside = [&](const local::ListedFile& file) { return Holds(replaced, Resolved(file.path)); };
  // A source that cannot be listed is reported when it is opened.
  if (Holds(replaced, Resolved(source)) ||
      std::ranges::any_of(local::ListFiles(source, local::Hidden::kSkip).ValueOr({}), is_inside)) {
    return Failure("{} holds the source, so it is not replaced", target);
  }
  return Status::OK();
}

namespace files {

Result<bool> CheckTarget(const TargetSpec& spec) {
  const std::string path(spec.location.path());
  if (path.contains('*')) return BadUsage("{} is a pattern, which can only be read; name a file or a folder", path);
  const bool folder = IsFolderTarget(spec.location);
  std::error_code error;
  const fs::file_status found = fs::status(Resolved(path), error);
  if (!fs::exists(found)) return false;
  if (folder && !fs::is_directory(found)) return Failure("{} is a file, not a folder", path);
  if (!folder && fs::is_directory(found)) return BadUsage("{0} is a folder; write {0}/ to copy into it", path);
  ARROW_ASSIGN_OR_RAISE(const bool holds_data, folder ? FolderHoldsData(path) : fs::file_size(path, error) > 0);
  if (holds_data && spec.mode == Mode::kCreate) {
    return Failure("{} already holds data; give --mode replace or --mode append", path);
  }
  return holds_data;
}

Result<Existing> InspectExisting(const std::string& path, const Format& format, const FileOptions& options) {
  ARROW_ASSIGN_OR_RAISE(auto listed, local::ListFiles(path, local::Hidden::kSkip));
  ARROW_RETURN_NOT_OK(At("cannot append", RefuseTableLayouts(path, listed)));
  const bool folder = path.ends_with('/');
  if (folder) {
    const auto like = std::ranges::find(listed, &format, [](const auto& file) { return FormatOfPath(file.path); });
    if (like == listed.end()) return Failure("{} holds no {} files to append to; give --format", path, format.name);
    listed = {*like};
  }

  ReadRequest request{.files = InputsOf(listed), .options = options, .hints = {.text_target = true}};
  if (folder) request.options.compression.clear();
  Existing existing;
  if (format.text) {
    // It must be read as the new rows will be written: nothing may be detected.
    request.options.delimiter = options.delimiter.value_or(format.name == "tsv" ? '\t' : ',');
    request.options.skip_rows = 0;
    if (!folder && options.compression.empty()) {
      ARROW_RETURN_NOT_OK(InspectLineEnds(request.files.front(), options, existing));
    }
  }
  RunContext unheard;
  ARROW_ASSIGN_OR_RAISE(const auto source, At("cannot append", format.open_source(std::move(request), unheard)));
  existing.schema = source->schema();
  return existing;
}

}  // namespace files
}  // namespace towline
