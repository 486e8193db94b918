#include <filesystem>
#include <mutex>
#include <vector>

#include "connectors/files/destination.h"
#include "stores/local/output.h"
#include "stores/local/paths.h"
#include "stores/local/staging.h"

namespace towline::files {
namespace {

using local::Staging;

class PipeDestination final : public Destination {
 public:
  PipeDestination(std::string path, std::stop_token stop) : path_(std::move(path)), stop_(std::move(stop)) {}

  Result<std::shared_ptr<arrow::io::OutputStream>> Create(const std::string& /*name*/) override {
    return local::Output::OpenPipe(path_, stop_);
  }

  // The rows have gone already.
  Status Publish() override { return Status::OK(); }

 private:
  std::string path_;
  std::stop_token stop_;
};

class StagedDestination final : public Destination {
 public:
  StagedDestination(std::unique_ptr<Staging> staging, const DestinationSpec& spec, std::stop_token stop)
      : staging_(std::move(staging)), path_(spec.location.path()), replacing_(spec.replacing), stop_(std::move(stop)) {}

  Result<std::shared_ptr<arrow::io::OutputStream>> Create(const std::string& name) override {
    const std::filesystem::path content = staging_->content();
    return local::Output::CreateFile(name.empty() ? content : content / name, path_ + name, stop_);
  }

  std::string scratch_folder() const override { return staging_->scratch_folder().string(); }
  Status Publish() override { return replacing_ ? staging_->PublishReplacing() : staging_->PublishAdding(); }

 private:
  std::unique_ptr<Staging> staging_;
  std::string path_;
  bool replacing_;
  std::stop_token stop_;
};

// Stages each file by itself, so that the folder is neither locked nor swapped.
class SeparateFiles final : public Destination {
 public:
  SeparateFiles(std::string folder, RunContext& context) : folder_(std::move(folder)), context_(context) {}

  // The first may have made the folder, and can remove it only when it is empty.
  ~SeparateFiles() override {
    while (!files_.empty()) files_.pop_back();
  }

  Result<std::shared_ptr<arrow::io::OutputStream>> Create(const std::string& name) override {
    const std::scoped_lock lock(mutex_);
    ARROW_ASSIGN_OR_RAISE(auto staging, Staging::Begin(folder_ + name, Staging::Kind::kFile, context_));
    return local::Output::CreateFile(files_.emplace_back(std::move(staging))->content(), folder_ + name,
                                     context_.stop_token());
  }

  Status Publish() override {
    for (const auto& file : files_) ARROW_RETURN_NOT_OK(file->PublishReplacing());
    return Status::OK();
  }

 private:
  std::string folder_;
  RunContext& context_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Staging>> files_;
};

}  // namespace

std::string Destination::scratch_folder() const {
  std::error_code ignored;
  return std::filesystem::temp_directory_path(ignored).string();
}

Result<std::unique_ptr<Destination>> BeginLocal(const DestinationSpec& spec, RunContext& context) {
  const std::string path(spec.location.path());
  if (local::IsPipe(path)) return std::make_unique<PipeDestination>(path, context.stop_token());
  if (spec.overwriting) return std::make_unique<SeparateFiles>(path, context);
  ARROW_ASSIGN_OR_RAISE(auto staging,
                        Staging::Begin(path, spec.folder ? Staging::Kind::kFolder : Staging::Kind::kFile, context));
  return std::make_unique<StagedDestination>(std::move(staging), spec, context.stop_token());
}

}  // namespace towline::files
