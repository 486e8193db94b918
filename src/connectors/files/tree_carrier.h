#pragma once

#include <atomic>
#include <memory>
#include <string>

#include "connectors/files/tree_buffers.h"
#include "connectors/files/tree_item.h"
#include "connectors/files/tree_job.h"

namespace towline::tree {

// What a copy of the source's file or folder keeps, with the truest time that is known of it.
Result<Attributes> AttributesOf(const Job& job, const Entry& entry);

// Takes bytes from the job's source to a store, by the shortest way. Any thread may call it.
class Carrier {
 public:
  Carrier(const Job& job, std::shared_ptr<Store> to, IfExists if_exists);

  // Returns its size, which the listing may not have known.
  Result<int64_t> CopyWhole(const Entry& entry, const std::string& key);

  Result<std::unique_ptr<Upload>> BeginRanges(const Entry& entry, const std::string& key);
  Status CopyRange(const Item& item, Upload& upload);

 private:
  Result<int64_t> CopyStream(const Entry& entry, const std::string& key);

  const Job& job_;
  Store& from_;
  std::shared_ptr<Store> to_;
  IfExists if_exists_;
  Buffers buffers_;

  // Trying costs a request for the attributes, so one refusal ends it.
  std::atomic<bool> stores_may_copy_;
};

}  // namespace towline::tree
