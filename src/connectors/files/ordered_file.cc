#include "connectors/files/ordered_file.h"

namespace towline::files {
namespace {

constexpr int64_t kHeldBytesPerPiece = 32 << 20;

int64_t BytesOf(const Fragment& fragment) {
  int64_t bytes = 0;
  for (const auto& buffer : fragment.bytes) bytes += buffer->size();
  return bytes;
}

}  // namespace

OrderedFile::OrderedFile(Assembler& assembler, std::string scratch_folder, std::stop_token stop)
    : assembler_(assembler), scratch_folder_(std::move(scratch_folder)), stop_(std::move(stop)) {}

Status OrderedFile::BeginPiece(int64_t piece) {
  std::unique_lock lock(mutex_);
  const auto has_room = [&] { return piece == head_ || held_bytes_ <= open_pieces_ * kHeldBytesPerPiece / 2; };
  if (!drained_.wait(lock, stop_, has_room)) return Stopped();
  ++open_pieces_;
  return Status::OK();
}

Status OrderedFile::Add(int64_t piece, Fragment fragment) {
  std::unique_lock lock(mutex_);
  const int64_t bytes = BytesOf(fragment);
  const auto fits = [&] { return held_bytes_ + bytes <= open_pieces_ * kHeldBytesPerPiece; };
  // While the file is being written, room is coming. Otherwise the head piece is the slow one, and may stay so.
  if (!drained_.wait(lock, stop_, [&] { return fits() || !draining_; })) return Stopped();

  Waiting waiting{.fragment = std::move(fragment)};
  if (piece == head_ || fits()) {
    held_bytes_ += bytes;
  } else {
    ARROW_RETURN_NOT_OK(Spill(waiting));
  }
  pieces_[piece].fragments.push_back(std::move(waiting));
  return Drain(lock);
}

Status OrderedFile::EndPiece(int64_t piece) {
  std::unique_lock lock(mutex_);
  --open_pieces_;
  pieces_[piece].ended = true;
  return Drain(lock);
}

Status OrderedFile::Spill(Waiting& waiting) {
  if (!scratch_) {
    ARROW_ASSIGN_OR_RAISE(scratch_, local::ScratchFile::Create(scratch_folder_));
  }
  for (const auto& buffer : std::exchange(waiting.fragment.bytes, {})) {
    ARROW_ASSIGN_OR_RAISE(const int64_t position, scratch_->Append(*buffer));
    waiting.on_disk.push_back({position, buffer->size()});
  }
  return Status::OK();
}

// One thread at a time writes all that is due, without the lock, while the others go on encoding. After an error
// `draining_` stays set, so nothing more is written.
Status OrderedFile::Drain(std::unique_lock<std::mutex>& lock) {
  if (draining_) return Status::OK();
  draining_ = true;
  while (true) {
    Piece& head = pieces_[head_];
    if (head.fragments.empty()) {
      if (!head.ended) break;
      pieces_.erase(head_++);
      continue;
    }
    Waiting due = std::move(head.fragments.front());
    head.fragments.pop_front();
    const int64_t held = BytesOf(due.fragment);
    for (const Extent& extent : due.on_disk) {
      ARROW_ASSIGN_OR_RAISE(due.fragment.bytes.emplace_back(), scratch_->Take(extent.position, extent.bytes));
    }
    lock.unlock();
    const Status appended = stop_.stop_requested() ? Stopped() : assembler_.Append(due.fragment);
    due = {};
    lock.lock();
    ARROW_RETURN_NOT_OK(appended);
    held_bytes_ -= held;
    drained_.notify_all();
  }
  draining_ = false;
  drained_.notify_all();
  return Status::OK();
}

}  // namespace towline::files
