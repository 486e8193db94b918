#include <algorithm>
#include <filesystem>

#include "connectors/files/files.h"
#include "connectors/files/inputs.h"
#include "formats/registry.h"
#include "stores/local/input.h"

namespace towline {
namespace {

namespace fs = std::filesystem;

// A format's source, with what only the listing knows.
class FileSource final : public Source {
 public:
  FileSource(std::unique_ptr<Source> decoded, SplitSpec split, int64_t files)
      : decoded_(std::move(decoded)), split_(std::move(split)), files_(files) {}

  std::string name() const override { return decoded_->name(); }
  std::shared_ptr<arrow::Schema> schema() const override { return decoded_->schema(); }

  Result<Plan> MakePlan(const PlanRequest& request) override {
    ARROW_ASSIGN_OR_RAISE(Plan plan, decoded_->MakePlan(request));
    const int count = split_.kind == SplitKind::kNone ? 1 : split_.count.value_or(0);
    if (count > 0) {
      PlanRequest sized = request;
      sized.split_bytes = (plan.estimated_bytes / count) + 1;
      // For a stream that size is its blocks', and so the memory that it takes.
      ARROW_ASSIGN_OR_RAISE(const bool streamed, HasStream(*plan.splits));
      ARROW_ASSIGN_OR_RAISE(plan, decoded_->MakePlan(streamed ? request : sized));
    }
    plan.files = files_;
    return plan;
  }

  Result<std::unique_ptr<Reader>> OpenReader(int worker, std::stop_token unwanted) override {
    return decoded_->OpenReader(worker, unwanted);
  }
  Result<std::unique_ptr<BlockStream>> OpenStream(const Split& split) override { return decoded_->OpenStream(split); }
  Status Widen() override { return decoded_->Widen(); }

 private:
  static Result<bool> HasStream(SplitQueue& splits) {
    while (true) {
      ARROW_ASSIGN_OR_RAISE(const std::optional<Split> split, splits.Next());
      if (!split || split->streamed) return split.has_value();
    }
  }

  std::unique_ptr<Source> decoded_;
  SplitSpec split_;
  int64_t files_;
};

Result<const Format*> FormatOfFiles(const std::vector<local::ListedFile>& files) {
  const Format* format = FormatOfPath(files.front().path);
  for (const local::ListedFile& file : files) {
    const Format* own = FormatOfPath(file.path);
    if (own == nullptr) {
      return BadUsage("the name of {} does not tell its format; give --from-format{}", file.path,
                      files.size() > 1 ? ", or a glob that leaves it out" : "");
    }
    if (own != format) {
      return BadUsage("{} and {} are of different formats; name one kind with a glob", files.front().path, file.path);
    }
  }
  return format;
}

}  // namespace

std::string FileSourceName(const SourceSpec& spec) {
  const std::string text(spec.location.path());
  if (local::IsPipe(text)) return "";
  std::error_code ignored;
  fs::path path = fs::absolute(text, ignored).lexically_normal();
  if (fs::is_regular_file(path, ignored)) return StemOfPath(text);
  while (path.has_relative_path() && (!path.has_filename() || !fs::exists(path, ignored))) path = path.parent_path();
  return path.filename().string();
}

Result<std::unique_ptr<Source>> OpenFileSource(const SourceSpec& spec, const SourceHints& hints, RunContext& context) {
  const std::string path(spec.location.path());
  ReadRequest request{.name = FileSourceName(spec), .options = spec.file, .select = spec.select, .hints = hints};
  const Format* format = nullptr;
  if (!spec.file.format.empty()) {
    ARROW_ASSIGN_OR_RAISE(format, FormatNamed(spec.file.format));
  }
  if (local::IsPipe(path)) {
    ARROW_ASSIGN_OR_RAISE(auto pipe, local::OpenInputPipe(path, context.stop_token()));
    request.files.push_back({.path = path == "-" ? "standard input" : path, .pipe = std::move(pipe)});
    if (format == nullptr) format = FormatOfPath(path);
    if (format == nullptr) format = *FormatNamed("csv");
  } else {
    ARROW_ASSIGN_OR_RAISE(const auto listed, local::ListFiles(path, local::Hidden::kSkip));
    ARROW_RETURN_NOT_OK(files::RefuseTableLayouts(path, listed));
    if (format == nullptr) {
      ARROW_ASSIGN_OR_RAISE(format, FormatOfFiles(listed));
    }
    request.files = files::InputsOf(listed);
  }
  ARROW_RETURN_NOT_OK(CheckOptionsApply(*format, spec.file));
  request.options.format = format->name;
  const int64_t file_count = std::ssize(request.files);
  ARROW_ASSIGN_OR_RAISE(auto decoded, format->open_source(std::move(request), context));
  return std::make_unique<FileSource>(std::move(decoded), spec.split, file_count);
}

}  // namespace towline
