// Byte-for-byte copies of files into a folder.
#include <algorithm>
#include <filesystem>

#include "connectors/files/files.h"
#include "connectors/files/target.h"
#include "stores/local/input.h"
#include "stores/local/output.h"
#include "stores/local/staging.h"
#include "stores/registry.h"

namespace towline {
namespace {

// What a file costs beside its bytes, so that small files are spread over the workers too.
constexpr int64_t kBytesPerName = 64 << 10;

class TreeSource final : public Source {
 public:
  TreeSource(std::string name, std::vector<local::ListedFile> files)
      : name_(std::move(name)), files_(std::move(files)) {
    std::ranges::stable_sort(files_, std::greater(), &local::ListedFile::bytes);
  }

  std::string name() const override { return name_; }
  std::shared_ptr<arrow::Schema> schema() const override { return arrow::schema(arrow::FieldVector{}); }

  Result<Plan> MakePlan(const PlanRequest& request) override {
    std::vector<Split> splits;
    for (int64_t next = 0; next < std::ssize(files_);) {
      Split split{.range = files_[next].relative_path, .begin = next};
      while (next < std::ssize(files_) &&
             split.estimated_bytes + ((next - split.begin) * kBytesPerName) < request.split_bytes) {
        split.estimated_bytes += files_[next++].bytes;
      }
      split.end = next;
      if (next - split.begin > 1) split.range += fmt::format(" and {} more", next - split.begin - 1);
      splits.push_back(std::move(split));
    }
    Plan plan = Plan::Of(std::move(splits), "whole files, largest first", "files");
    plan.files = std::ssize(files_);
    return plan;
  }

  Result<std::unique_ptr<Reader>> OpenReader(int /*worker*/, std::stop_token /*unwanted*/) override {
    return std::make_unique<TreeReader>(files_);
  }

 private:
  class TreeReader final : public Reader {
   public:
    explicit TreeReader(const std::vector<local::ListedFile>& files) : files_(files) {}

    Status Read(const Split& split, const Emit& emit) override {
      for (int64_t i = split.begin; i < split.end; ++i) {
        const local::ListedFile& file = files_[i];
        ARROW_RETURN_NOT_OK(emit(WholeFile{file.path, file.relative_path, file.bytes}));
        ARROW_RETURN_NOT_OK(local::CheckUnchanged(file));
        bytes_read_ += file.bytes;
      }
      return Status::OK();
    }

    int64_t bytes_read() const override { return bytes_read_; }

   private:
    const std::vector<local::ListedFile>& files_;
    int64_t bytes_read_ = 0;
  };

  std::string name_;
  std::vector<local::ListedFile> files_;
};

class TreeSink final : public Sink {
 public:
  TreeSink(const TargetSpec& spec, RunContext& context)
      : path_(spec.location.path()), mode_(spec.mode), context_(context) {}

  SinkTraits traits() const override { return {.atomic_unit = "the whole folder"}; }

  Status Begin(const std::shared_ptr<arrow::Schema>& /*schema*/) override {
    return local::Staging::Begin(path_, local::Staging::Kind::kFolder, context_).Value(&staging_);
  }

  Result<std::unique_ptr<Writer>> OpenWriter(int /*worker*/, std::stop_token /*unwanted*/) override {
    return std::make_unique<TreeWriter>(*this);
  }

  Result<Published> Commit(const std::vector<Receipt>& /*receipts*/) override {
    ARROW_RETURN_NOT_OK(mode_ == Mode::kReplace ? staging_->PublishReplacing() : staging_->PublishAdding());
    return Published{.files = files_, .bytes = bytes_};
  }

 private:
  class TreeWriter final : public Writer {
   public:
    explicit TreeWriter(TreeSink& sink) : sink_(sink) {}

    Status Write(const Batch& batch) override {
      const auto& file = std::get<WholeFile>(batch);
      const std::filesystem::path path = sink_.staging_->content() / file.relative_path;
      const std::string name = sink_.path_ + file.relative_path;
      std::error_code error;
      std::filesystem::create_directories(path.parent_path(), error);
      ARROW_ASSIGN_OR_RAISE(const auto output, local::Output::CreateFile(path, name, sink_.context_.stop_token()));
      ARROW_RETURN_NOT_OK(output->WriteFile(file.path));
      // As cp does: the copy is no more open to others than the original.
      using std::filesystem::perms;
      const perms closed = ~std::filesystem::status(file.path, error).permissions();
      std::filesystem::permissions(path, closed & (perms::group_all | perms::others_all),
                                   std::filesystem::perm_options::remove, error);
      ++sink_.files_;
      sink_.bytes_ += file.bytes;
      return output->Close();
    }

    Result<Receipt> Finish() override { return Receipt{}; }

   private:
    TreeSink& sink_;
  };

  std::string path_;
  Mode mode_;
  RunContext& context_;
  std::unique_ptr<local::Staging> staging_;
  std::atomic<int64_t> files_ = 0;
  std::atomic<int64_t> bytes_ = 0;
};

}  // namespace

Result<std::unique_ptr<Source>> OpenTreeSource(const SourceSpec& spec, RunContext& /*context*/) {
  ARROW_ASSIGN_OR_RAISE(auto files, local::ListFiles(std::string(spec.location.path()), local::Hidden::kTake));
  return std::make_unique<TreeSource>(FileSourceName(spec), std::move(files));
}

Result<std::unique_ptr<Sink>> OpenTreeSink(const TargetSpec& spec, RunContext& context) {
  ARROW_ASSIGN_OR_RAISE(const Place place, OpenPlace(spec.location, context));
  ARROW_RETURN_NOT_OK(files::CheckTarget(place, /*folder=*/true, spec.mode));
  return std::make_unique<TreeSink>(spec, context);
}

}  // namespace towline
