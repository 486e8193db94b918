#pragma once

#include <algorithm>
#include <utility>

#include "formats/bytes/byte_stream.h"

namespace towline {

// A step that holds input which it has not used yet.
class Filter : public ByteStream {
 protected:
  static constexpr size_t kRefillBytes = 128 << 10;

  Filter(std::string front, std::unique_ptr<ByteStream> input) : held_(std::move(front)), input_(std::move(input)) {}

  std::span<char> held() { return std::span(held_).subspan(used_); }
  void Use(size_t bytes) { used_ += bytes; }
  bool input_ended() const { return input_ended_; }

  // Stops short only at the end of the input.
  Status RefillTo(size_t size) {
    while (held().size() < size && !input_ended_) ARROW_RETURN_NOT_OK(Refill());
    return Status::OK();
  }

  Status Refill() {
    if (input_ended_) return Status::OK();
    held_.erase(0, std::exchange(used_, 0));
    ARROW_ASSIGN_OR_RAISE(const bool more, ReadMore(*input_, std::max(kRefillBytes, held_.size()), held_));
    input_ended_ = !more;
    return Status::OK();
  }

 private:
  std::string held_;
  size_t used_ = 0;
  std::unique_ptr<ByteStream> input_;
  bool input_ended_ = false;
};

}  // namespace towline
