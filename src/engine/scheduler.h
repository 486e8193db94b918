#pragma once

#include <condition_variable>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>

#include "core/source.h"

namespace towline {

// Deals out a plan to the workers in pieces: whole splits, and blocks of the splits that are streams. Any thread may
// call it.
class Scheduler {
 public:
  struct Piece {
    int64_t number = 0;
    int64_t split_number = 0;
    Split split;
    std::optional<Block> block;
    std::shared_ptr<BlockStream> stream;  // Keeps the block's stream alive.
    double fetch_seconds = 0;
  };

  // With `ordered`, pieces are numbered in the source's order, so only one stream is open at a time. A plan
  // with a negative split_count is cut while it runs, and its queue may make a worker wait.
  Scheduler(Source& source, Plan& plan, bool ordered, const std::stop_token& stop);

  // Waits for a piece. Empty when there is no more work, or when the next piece is a split and the worker has no
  // Reader.
  Result<std::optional<Piece>> Take(bool has_reader);

  // How many workers can be kept busy, of `most`. Call it before Take.
  Result<int> UsefulWorkers(int most);

  // Gives out nothing more.
  void End() { ended_.request_stop(); }

  // Set once no more work will be given out.
  std::stop_token ended() const { return ended_.get_token(); }

  // Once the workers are done: how many pieces were given out, and the range of every split that was started.
  int64_t piece_count() const { return pieces_; }
  bool gave_out_all() const { return queue_empty_ && streams_.empty(); }
  const std::vector<std::string>& ranges() const { return ranges_; }

 private:
  struct OpenStream {
    int64_t split_number;
    Split split;
    std::shared_ptr<BlockStream> blocks;
    bool fetching = false;
  };

  Status LookAhead();
  Result<std::optional<Piece>> Fetch(std::list<OpenStream>::iterator stream, std::unique_lock<std::mutex>& lock);

  Source& source_;
  SplitQueue& splits_;
  int64_t split_count_;
  bool ordered_;
  std::stop_source ended_;
  std::stop_callback<std::function<void()>> on_stop_;

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::optional<Split> next_;
  bool queue_empty_ = false;
  std::list<OpenStream> streams_;
  std::vector<std::string> ranges_;
  int64_t pieces_ = 0;
};

}  // namespace towline
