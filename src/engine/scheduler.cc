#include "engine/scheduler.h"

#include <algorithm>

#include "engine/stopwatch.h"

namespace towline {

Scheduler::Scheduler(Source& source, Plan& plan, bool ordered, const std::stop_token& stop)
    : source_(source), splits_(*plan.splits), split_count_(plan.split_count), ordered_(ordered), on_stop_(stop, [this] {
        End();
      }) {}

Result<std::optional<Scheduler::Piece>> Scheduler::Take(bool has_reader) {
  std::unique_lock lock(mutex_);
  const auto idle_stream = [&] { return std::ranges::find(streams_, false, &OpenStream::fetching); };
  while (!ended_.stop_requested()) {
    ARROW_RETURN_NOT_OK(LookAhead());
    if (const auto stream = idle_stream(); stream != streams_.end()) {
      ARROW_ASSIGN_OR_RAISE(auto piece, Fetch(stream, lock));
      if (piece) return piece;
    } else if (next_ && (streams_.empty() || !ordered_)) {
      if (!next_->streamed && !has_reader) break;
      const int64_t split_number = std::ssize(ranges_);
      Split split = *std::exchange(next_, std::nullopt);
      ranges_.push_back(split.range);
      if (split.streamed) {
        streams_.push_back({split_number, std::move(split)});
        continue;
      }
      if (split_count_ >= 0) ARROW_RETURN_NOT_OK(LookAhead());
      return Piece{.number = pieces_++, .split_number = split_number, .split = std::move(split)};
    } else {
      changed_.wait(lock, ended(), [&] { return streams_.empty() || idle_stream() != streams_.end(); });
    }
  }
  return std::nullopt;
}

Result<int> Scheduler::UsefulWorkers(int most) {
  if (split_count_ < 0) return most;
  ARROW_RETURN_NOT_OK(LookAhead());
  return next_ && next_->streamed ? most : static_cast<int>(std::clamp<int64_t>(split_count_, 1, most));
}

// Knowing early that nothing is left frees the workers that are still waiting for a connection.
Status Scheduler::LookAhead() {
  if (!next_ && !queue_empty_) {
    Result<std::optional<Split>> next = splits_.Next();
    // A queue that has failed must not be asked again: its end would pass for the end of the source.
    if (!next.ok()) End();
    ARROW_ASSIGN_OR_RAISE(next_, std::move(next));
    queue_empty_ = !next_;
  }
  if (queue_empty_ && streams_.empty()) End();
  return Status::OK();
}

// After an error the stream stays marked as fetching, so that no other worker touches it.
Result<std::optional<Scheduler::Piece>> Scheduler::Fetch(std::list<OpenStream>::iterator stream,
                                                         std::unique_lock<std::mutex>& lock) {
  stream->fetching = true;
  lock.unlock();
  const Stopwatch stopwatch;
  if (!stream->blocks) {
    ARROW_ASSIGN_OR_RAISE(stream->blocks, source_.OpenStream(stream->split));
  }
  ARROW_ASSIGN_OR_RAISE(std::optional<Block> block, stream->blocks->Next());
  lock.lock();
  changed_.notify_all();
  if (!block) {
    streams_.erase(stream);
    return std::nullopt;
  }
  stream->fetching = false;
  return Piece{pieces_++, stream->split_number, stream->split, std::move(block), stream->blocks, stopwatch.seconds()};
}

}  // namespace towline
