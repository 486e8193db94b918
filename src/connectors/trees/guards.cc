#include "connectors/trees/guards.h"

#include <tuple>

namespace towline::tree {

Status CheckEndsDiffer(const Job& job, const std::string& folder) {
  const std::string probe = UnfinishedKey(folder, job.context, -1);
  const std::string key = job.to.key + probe;
  // A folder that takes no new file loses none either.
  if (!job.to.store->Put(key, "", {}, IfExists::kReplace).ok()) return Status::OK();
  const Result<std::optional<Entry>> seen = job.from.store->Stat(job.origin.base + probe);
  std::ignore = job.to.store->Delete({{key}});
  ARROW_RETURN_NOT_OK(seen.status());
  if (!seen->has_value()) return Status::OK();
  return Failure("{} is the source under another name, so nothing is moved", job.target_url());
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
