#include "connectors/trees/removal.h"

#include <algorithm>

namespace towline::tree {
namespace {

// Children before their parents. Buckets stay.
Status RemoveFolders(Store& store, std::vector<std::string> keys) {
  if (store.traits().deep_listing) std::erase_if(keys, IsBucketKey);
  std::ranges::sort(keys, std::greater());
  return keys.empty() ? Status::OK() : store.Delete(keys);
}

Status CheckDeletionLimit(const Job& job, int64_t extras) {
  const std::optional<int64_t>& most = job.spec.tree.max_deletes;
  if (most && extras > *most) {
    return Failure("{} files would be deleted from {}, more than --max-delete {}; none was", extras, job.target_url(),
                   *most);
  }
  // A drive that is not mounted looks like an empty folder.
  if (most || extras == 0 || job.progress.files_listed > 0) return Status::OK();
  return Failure(
      "{} has no files to copy, so none was deleted from {}; to delete them, give --mode sync --delete "
      "--max-delete {}",
      job.source_url(), job.target_url(), extras);
}

// A store may give a time less exactly for one file than in a listing, but then it has versions.
bool IsUnchanged(const Entry& copied, const Entry& now) {
  if (copied.bytes != now.bytes) return false;
  return copied.version.empty() ? copied.modified_ns == now.modified_ns : copied.version == now.version;
}

}  // namespace

Status RemoveExtras(const Job& job, TargetIndex& index) {
  Spool files;
  std::vector<std::string> folders;
  ARROW_ASSIGN_OR_RAISE(const int64_t extras, index.FindExtras(files, folders));
  if (job.spec.dry_run) {
    job.progress.files_deleted = extras;
    ARROW_RETURN_NOT_OK(files.Drain([&](std::span<const Item> items) {
      for (const Item& item : items) job.progress.on_planned_change("delete", item.relative_key());
      return Status::OK();
    }));
    return CheckDeletionLimit(job, extras);
  }
  ARROW_RETURN_NOT_OK(CheckDeletionLimit(job, extras));
  ARROW_RETURN_NOT_OK(files.DrainInParallel(job.workers, [&](std::span<const Item> items) {
    ARROW_RETURN_NOT_OK(job.context.CheckStop());
    std::vector<std::string> keys;
    for (const Item& item : items) keys.push_back(item.entry.key);
    ARROW_RETURN_NOT_OK(job.to.store->Delete(keys));
    job.progress.files_deleted += std::ssize(keys);
    return Status::OK();
  }));
  return RemoveFolders(*job.to.store, std::move(folders));
}

Status RemoveMoved(const Job& job, Spool& moved) {
  // Few enough that little time passes between the look at a file and its removal.
  const size_t keys_per_delete = job.from_local ? 1 : 32;
  Store& store = *job.from.store;
  std::mutex mutex;
  std::vector<std::string> folders;
  std::vector<std::string> changed;
  ARROW_RETURN_NOT_OK(moved.DrainInParallel(job.workers, [&](std::span<const Item> items) -> Status {
    std::vector<std::string> keys;
    for (const Item& item : items) {
      ARROW_RETURN_NOT_OK(job.context.CheckStop());
      std::optional<Entry> now;
      if (!item.entry.is_folder()) {
        ARROW_ASSIGN_OR_RAISE(now, store.Stat(item.entry.key));
      }
      if (now && IsUnchanged(item.entry, *now)) {
        keys.push_back(item.entry.key);
      } else if (now || item.entry.is_folder()) {
        const std::scoped_lock lock(mutex);
        (now ? changed : folders).push_back(item.entry.key);
      }
      if (keys.empty() || (keys.size() < keys_per_delete && &item != &items.back())) continue;
      ARROW_RETURN_NOT_OK(store.Delete(keys));
      job.progress.files_moved += std::ssize(keys);
      keys.clear();
    }
    return Status::OK();
  }));
  if (!changed.empty()) {
    job.context.Note(fmt::format("files that changed after they were copied stay in the source: {}{}",
                                 store.UrlOf(changed.front()),
                                 changed.size() > 1 ? fmt::format(" and {} more", changed.size() - 1) : ""));
  }
  if (const Status removed = RemoveFolders(store, std::move(folders)); !removed.ok()) {
    job.context.Note("some folders stay in the source: " + removed.message());
  }
  return Status::OK();
}

}  // namespace towline::tree
