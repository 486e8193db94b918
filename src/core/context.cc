#include "core/context.h"

#include <algorithm>
#include <random>

namespace towline {
namespace {

std::string NewRunId() {
  std::random_device random;
  return fmt::format("{:06x}{:06x}", random() & 0xFFFFFFU, random() & 0xFFFFFFU);
}

}  // namespace

RunContext::RunContext(std::stop_token interrupt)
    : run_id_(NewRunId()), on_interrupt_(std::move(interrupt), Forward{stop_}) {}

void RunContext::Note(std::string text) {
  const std::scoped_lock lock(mutex_);
  if (!std::ranges::contains(notes_, text)) notes_.push_back(std::move(text));
}

std::vector<std::string> RunContext::notes() const {
  const std::scoped_lock lock(mutex_);
  return notes_;
}

}  // namespace towline
