#include "core/split.h"

namespace towline {
namespace {

class ListedSplits final : public SplitQueue {
 public:
  explicit ListedSplits(std::vector<Split> splits) : splits_(std::move(splits)) {}

  Result<std::optional<Split>> Next() override {
    if (next_ == splits_.size()) return std::nullopt;
    return std::move(splits_[next_++]);
  }

 private:
  std::vector<Split> splits_;
  size_t next_ = 0;
};

}  // namespace

std::unique_ptr<SplitQueue> QueueOf(std::vector<Split> splits) {
  return std::make_unique<ListedSplits>(std::move(splits));
}

Plan Plan::Of(std::vector<Split> splits, std::string method, std::string consistency) {
  Plan plan{.split_count = std::ssize(splits), .method = std::move(method), .consistency = std::move(consistency)};
  for (const Split& split : splits) {
    plan.estimated_rows += split.estimated_rows;
    plan.estimated_bytes += split.estimated_bytes;
  }
  plan.splits = QueueOf(std::move(splits));
  return plan;
}

}  // namespace towline
