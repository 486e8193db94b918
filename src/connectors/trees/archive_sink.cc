// Packs a tree into one zip or tar archive.
#include <arrow/io/memory.h>

#include <mutex>

#include "connectors/files/destination.h"
#include "connectors/files/target.h"
#include "connectors/trees/carrier.h"
#include "connectors/trees/conversion.h"
#include "formats/bytes/compress.h"

namespace towline::tree {
namespace {

// Workers fetch files up to this size side by side. A larger one holds the archive while it is read.
constexpr int64_t kMostFetchedBytes = 1 << 20;

class ArchiveSink final : public Sink {
 public:
  explicit ArchiveSink(std::shared_ptr<const Job> job) : owned_job_(std::move(job)), job_(*owned_job_) {}

  SinkTraits traits() const override { return {.atomic_unit = "the whole archive"}; }

  Status Begin(const std::shared_ptr<arrow::Schema>& /*schema*/) override {
    const TargetSpec& target = job_.spec.target;
    const bool zip = ArchiveKindOf(job_.file_name) == ArchiveKind::kZip;
    ARROW_ASSIGN_OR_RAISE(const Compression compression,
                          zip ? files::CompressionOfTarget(job_.file_name, target.file.compression)
                              : CompressionOfTar(job_.file_name, target.file.compression));
    if (job_.spec.dry_run) return Status::OK();
    const files::DestinationSpec where{target.location, false, target.mode == Mode::kReplace,
                                       "application/octet-stream"};
    ARROW_ASSIGN_OR_RAISE(destination_, (job_.to_local ? files::BeginLocal : files::BeginRemote)(where, job_.context));
    ARROW_ASSIGN_OR_RAISE(auto file, destination_->Create(""));
    if (!zip) {
      ARROW_ASSIGN_OR_RAISE(file, Compressing(file, compression, job_.file_name));
    }
    return (zip ? WriteZip(file, compression.level) : WriteTar(file)).Value(&archive_);
  }

  Result<std::unique_ptr<Writer>> OpenWriter(int /*worker*/, std::stop_token /*unwanted*/) override {
    return std::make_unique<ItemWriter>([this](const Item& item) { return Add(item); });
  }

  Result<Published> Commit(const std::vector<Receipt>& /*receipts*/) override {
    if (job_.spec.dry_run) return Published{1, job_.progress.bytes_copied};
    if (job_.progress.files_listed == 0) return Failure("{} has no files to pack", job_.source_url());
    ARROW_RETURN_NOT_OK(archive_->Close());
    ARROW_ASSIGN_OR_RAISE(const int64_t bytes, archive_->Tell());
    ARROW_RETURN_NOT_OK(job_.context.CheckStop());
    ARROW_RETURN_NOT_OK(destination_->Publish());
    return Published{1, bytes};
  }

 private:
  Status Add(const Item& item) {
    const Entry& entry = item.entry;
    const std::string name(item.name(job_.flattens()));
    if (name.empty() || entry.key == job_.target_in_source) return Status::OK();
    if (("/" + name).contains("/../") || name.starts_with('/') || name.contains('\0') || entry.bytes < 0) {
      return Failure("{:?} cannot go into an archive: its name is not safe, or its size is not known",
                     job_.from.store->UrlOf(entry.key));
    }
    if (!job_.spec.dry_run) {
      ARROW_RETURN_NOT_OK(Pack(entry, name));
    } else if (!entry.is_folder()) {
      const std::scoped_lock lock(mutex_);
      job_.progress.on_planned_change("copy", name);
    }
    job_.progress.files_copied += entry.is_folder() ? 0 : 1;
    job_.progress.files_done += entry.is_folder() ? 0 : 1;
    job_.progress.bytes_copied += entry.bytes;
    job_.progress.bytes_done += entry.bytes;
    return Status::OK();
  }

  Status Pack(const Entry& entry, const std::string& name) {
    ArchiveEntry header{name, entry.bytes, entry.modified_ns, entry.is_folder() ? 0755U : 0644U};
    if (job_.from_local || job_.spec.tree.preserve_permissions) {
      ARROW_ASSIGN_OR_RAISE(const Attributes attributes,
                            job_.from.store->ReadAttributes(entry, /*with_permissions=*/true));
      if (attributes.permissions) header.mode = attributes.permissions->mode.value_or(header.mode);
    }
    std::string fetched(entry.bytes <= kMostFetchedBytes ? entry.bytes : 0, '\0');
    if (!fetched.empty()) ARROW_RETURN_NOT_OK(job_.from.store->Read(entry, 0, fetched, nullptr));
    const std::scoped_lock lock(mutex_);
    if (failure_.ok()) failure_ = archive_->BeginEntry(header);
    if (failure_.ok()) failure_ = entry.bytes <= kMostFetchedBytes ? archive_->Write(fetched) : Stream(entry);
    return failure_;
  }

  Status Stream(const Entry& entry) const {
    ARROW_ASSIGN_OR_RAISE(const auto bytes, OpenBytes(job_, entry));
    return Pour(*bytes, *archive_, job_.context);
  }

  std::shared_ptr<const Job> owned_job_;
  const Job& job_;
  std::unique_ptr<files::Destination> destination_;
  std::mutex mutex_;
  std::shared_ptr<ArchiveWriter> archive_;
  Status failure_;
};

}  // namespace

std::unique_ptr<Sink> MakeArchiveSink(std::shared_ptr<const Job> job) {
  return std::make_unique<ArchiveSink>(std::move(job));
}

}  // namespace towline::tree
