#include <algorithm>
#include <mutex>

#include "connectors/files/destination.h"
#include "connectors/files/manifest.h"
#include "stores/registry.h"
#include "stores/upload_stream.h"
#include "stores/walk.h"

namespace towline::files {
namespace {

// A single file is the whole copy's only way out; a folder has one for each worker.
constexpr int kPartsAtOnceOfOneFile = 6;
constexpr int kPartsAtOnceInAFolder = 2;

// Uploads stay pending until Publish.
class RemoteDestination final : public Destination {
 public:
  RemoteDestination(DestinationSpec spec, RunContext& run)
      : spec_(std::move(spec)),
        run_(run),
        on_stop_(std::in_place, run.stop_token(), [this] { context_.RequestStop(); }) {}

  ~RemoteDestination() override {
    uploads_.clear();
    for (std::string& note : context_.notes()) run_.Note(std::move(note));
  }

  Status Open() {
    ARROW_ASSIGN_OR_RAISE(place_, OpenPlace(spec_.location, context_));
    return spec_.folder ? Status::OK() : place_.store->Stat(place_.key).Value(&before_);
  }

  Result<std::shared_ptr<arrow::io::OutputStream>> Create(const std::string& name) override {
    const bool overwrites = spec_.overwriting || (before_ && (spec_.replacing || before_->bytes == 0));
    const std::scoped_lock lock(mutex_);
    return uploads_.emplace_back(std::make_shared<UploadStream>(
        place_.store, place_.key + name, Attributes{.headers = {{"content-type", spec_.content_type}}},
        overwrites ? IfExists::kReplace : IfExists::kFail,
        spec_.folder ? kPartsAtOnceInAFolder : kPartsAtOnceOfOneFile));
  }

  Status Publish() override {
    // From here on an interrupt would leave half a table, so it has to wait.
    on_stop_.reset();
    ARROW_RETURN_NOT_OK(context_.CheckStop());
    if (!spec_.overwriting) return spec_.folder ? PublishFolder() : PublishFile();
    // Removing a file after an error would not bring back the one that it replaced.
    for (const auto& upload : uploads_) ARROW_RETURN_NOT_OK(upload->Publish());
    return Status::OK();
  }

 private:
  Status PublishFile() {
    // Above all for an append, which holds the old rows: it must not undo another's.
    ARROW_ASSIGN_OR_RAISE(const std::optional<Entry> now, place_.store->Stat(place_.key));
    const auto state = [](const Entry& entry) { return std::tuple(entry.bytes, entry.modified_ns, entry.version); };
    if (now && (!before_ || state(*now) != state(*before_))) {
      return Failure("{} changed while the copy ran, and was left as it is", place_.store->UrlOf(place_.key));
    }
    return uploads_.front()->Publish();
  }

  Status PublishFolder() {
    ARROW_ASSIGN_OR_RAISE(const std::vector<std::string> old, KeysToReplace());
    std::vector<std::string> published;
    for (const auto& upload : uploads_) {
      published.push_back(upload->key());
      if (const Status status = upload->Publish(); !status.ok()) return Undo(published, status);
    }
    ARROW_RETURN_NOT_OK(At("the new files are in place, but old ones are left beside them; run the copy again",
                           place_.store->Delete(old)));
    Manifest manifest{.run_id = run_.run_id()};
    for (const auto& upload : uploads_) {
      ++manifest.files;
      manifest.bytes += upload->Tell().ValueOr(0);
    }
    const Status written = WriteManifest(place_, manifest);
    return written.ok() || spec_.replacing ? written : Undo(published, written);
  }

  // Each folder comes after what it holds.
  Result<std::vector<std::string>> KeysToReplace() {
    std::vector<std::string> keys;
    if (!spec_.replacing) return keys;
    ARROW_ASSIGN_OR_RAISE(const std::optional<Entry> folder, place_.store->Stat(place_.key));
    if (!folder) return keys;
    ARROW_ASSIGN_OR_RAISE(const auto found, FindAll(place_, {.hidden = true, .folders = true}, context_));
    const std::string own = "-" + run_.run_id() + ".";
    for (const Found& file : found) {
      // Where pending uploads are hidden files, ours are listed too.
      const bool ours = file.relative_key().contains(own);
      if (!file.relative_key().empty() && !ours) keys.push_back(file.entry.key);
    }
    std::ranges::sort(keys, std::greater());
    return keys;
  }

  Status Undo(const std::vector<std::string>& published, const Status& cause) const {
    if (place_.store->Delete(published).ok()) return cause;
    return Failure("{}; remove the files in {} whose names hold {}", cause.message(), place_.store->UrlOf(place_.key),
                   run_.run_id());
  }

  DestinationSpec spec_;
  RunContext& run_;
  RunContext context_;
  std::optional<std::stop_callback<std::function<void()>>> on_stop_;
  Place place_;
  std::optional<Entry> before_;
  std::mutex mutex_;
  std::vector<std::shared_ptr<UploadStream>> uploads_;
};

}  // namespace

Result<std::unique_ptr<Destination>> BeginRemote(const DestinationSpec& spec, RunContext& context) {
  auto destination = std::make_unique<RemoteDestination>(spec, context);
  ARROW_RETURN_NOT_OK(destination->Open());
  return destination;
}

}  // namespace towline::files
