#pragma once

#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <stop_token>

#include "core/status.h"

namespace towline::tree {

// Memory for the bytes in flight, within one budget however many workers there are. Any thread may call it.
class Buffers {
 public:
  using Loan = std::shared_ptr<char>;

  ~Buffers();

  // Waits for room. More than the whole budget is lent when nothing else is.
  Result<Loan> Borrow(size_t bytes, const std::stop_token& stop);

 private:
  void TakeBack(char* buffer, size_t size);

  std::mutex mutex_;
  std::condition_variable_any returned_;
  std::multimap<size_t, char*> idle_;
  size_t lent_bytes_ = 0;
  size_t idle_bytes_ = 0;
};

}  // namespace towline::tree
