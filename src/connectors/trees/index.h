#pragma once

#include <deque>
#include <string_view>

#include "connectors/trees/item.h"
#include "connectors/trees/job.h"
#include "stores/walk_fingerprint.h"

namespace towline::tree {

// What the target held before the copy, in 48 bytes a file.
class TargetIndex {
 public:
  struct Held {
    Fingerprint name;
    int64_t bytes = 0;
    int64_t modified_ns = 0;
    uint64_t version = 0;
    bool kept = false;
  };

  explicit TargetIndex(const Job& job) : job_(job) {}

  // Lists the whole target.
  Status Load();

  // Spares the name and its folders from deletion. Null where the target does not hold it. Any thread may call these.
  const Held* Keep(std::string_view name);
  Result<bool> IsCopyOf(const Held& held, std::string_view name, const Entry& source) const;

  bool holds_manifest() const { return holds_manifest_; }

  // Once the workers are done: what is not kept, and not spared by the filters. Returns the number of files.
  Result<int64_t> FindExtras(Spool& files, std::vector<std::string>& folders);

  // What a killed run left.
  const std::vector<std::string>& unfinished_keys() const { return unfinished_keys_; }

 private:
  Held* Find(std::string_view name);

  const Job& job_;
  std::deque<Held> held_;  // Sorted.
  Spool names_;
  bool holds_manifest_ = false;
  std::vector<std::string> unfinished_keys_;
};

}  // namespace towline::tree
