#include "connectors/trees/guards.h"

#include <tuple>

namespace towline::tree {

namespace {

// Whether a file that is put into the first folder shows in the second.
Result<bool> AreOneFolder(const Job& job, const std::string& target_key, const std::string& source_key) {
  const std::string probe = UnfinishedKey("", job.context, -1);
  // A folder that takes no new file loses none either.
  if (!job.to.store->Put(target_key + probe, "", {}, IfExists::kReplace).ok()) return false;
  const Result<std::optional<Entry>> seen = job.from.store->Stat(source_key + probe);
  std::ignore = job.to.store->Delete({{target_key + probe}});
  ARROW_RETURN_NOT_OK(seen.status());
  return seen->has_value();
}

}  // namespace

Status CheckEndsDiffer(const Job& job, const std::string& folder) {
  ARROW_ASSIGN_OR_RAISE(const bool same, AreOneFolder(job, job.to.key + folder, job.origin.base + folder));
  return same ? Failure("{} is the source under another name, so nothing is moved", job.target_url()) : Status::OK();
}

Status CheckSourceLiesOutside(const Job& job) {
  const std::string base = '/' + job.origin.base;
  for (size_t slash = base.size() - 1; slash > 0;) {
    slash = base.rfind('/', slash - 1);
    const std::string ending = base.substr(slash + 1);
    if (ending.starts_with('/') || ending.starts_with("./") || ending.starts_with("../")) break;
    if (!job.to.store->Stat(job.to.key + ending).ValueOr(std::nullopt)) continue;
    ARROW_ASSIGN_OR_RAISE(const bool same, AreOneFolder(job, job.to.key + ending, job.origin.base));
    if (same) return Failure("{} holds the source under another name, so nothing is removed from it", job.target_url());
  }
  return Status::OK();
}

Status RemoteLinks::CheckWayTo(std::string_view name) {
  if (job_.to_local || !job_.target_exists || !job_.to.store->traits().real_folders) return Status::OK();
  const std::scoped_lock lock(mutex_);
  for (size_t begin = 0, end = 0; (end = name.find('/', begin)) != std::string_view::npos; begin = end + 1) {
    const std::string parent = job_.to.key + std::string(name.substr(0, begin));
    if (listed_.insert(parent).second) {
      // A folder for drops may take files without letting them be listed.
      const ListPage page = job_.to.store->List(parent, /*deep=*/false, "").ValueOr({});
      for (const Entry& entry : page.entries) {
        if (entry.bytes < 0) links_.insert(entry.key);
      }
    }
    const std::string key = job_.to.key + std::string(name.substr(0, end));
    if (links_.contains(key)) {
      return Failure("{} is a link, which could lead out of the target; remove it", job_.to.store->UrlOf(key));
    }
  }
  return Status::OK();
}

}  // namespace towline::tree
