// Looks at a target for what the spelling of its name cannot tell.
#pragma once

#include <mutex>
#include <set>
#include <string>
#include <string_view>

#include "connectors/trees/job.h"

namespace towline::tree {

// One folder can have two names: by two protocols, host names or mounts. A move from one to the other would delete the
// only copy. `folder` lies below both ends, or is empty for the ends themselves.
Status CheckEndsDiffer(const Job& job, const std::string& folder);

// Likewise, a target whose other files are to go may hold the source, in a folder that the source's path ends in.
Status CheckSourceLiesOutside(const Job& job);

// A server follows the links in a path, so they must be found before anything is written.
class RemoteLinks {
 public:
  explicit RemoteLinks(const Job& job) : job_(job) {}

  // Any thread may call it.
  Status CheckWayTo(std::string_view name);

 private:
  const Job& job_;
  std::mutex mutex_;
  std::set<std::string> listed_;
  std::set<std::string> links_;
};

}  // namespace towline::tree
