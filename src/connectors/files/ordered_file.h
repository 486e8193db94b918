#pragma once

#include <condition_variable>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>

#include "formats/format.h"
#include "stores/local/output.h"

namespace towline::files {

// Hands the Fragments of pieces that are encoded side by side to one Assembler, in the order of the pieces. Those that
// come early wait in memory, and past a budget on disk, so that no piece has to stop for another. Any thread may call.
class OrderedFile {
 public:
  OrderedFile(Assembler& assembler, std::string scratch_folder, std::stop_token stop);

  // Waits while much is held back already: that is how a slow target slows the source.
  Status BeginPiece(int64_t piece);
  Status Add(int64_t piece, Fragment fragment);
  Status EndPiece(int64_t piece);

 private:
  struct Extent {
    int64_t position;
    int64_t bytes;
  };
  struct Waiting {
    Fragment fragment;
    std::vector<Extent> on_disk;  // Where fragment.bytes went.
  };
  struct Piece {
    std::deque<Waiting> fragments;
    bool ended = false;
  };

  Status Spill(Waiting& waiting);
  Status Drain(std::unique_lock<std::mutex>& lock);

  Assembler& assembler_;
  std::string scratch_folder_;
  std::stop_token stop_;

  std::mutex mutex_;
  std::condition_variable_any drained_;
  std::map<int64_t, Piece> pieces_;
  int64_t head_ = 0;  // The piece whose Fragments come next.
  int64_t open_pieces_ = 0;
  int64_t held_bytes_ = 0;
  bool draining_ = false;
  std::optional<local::ScratchFile> scratch_;
};

}  // namespace towline::files
