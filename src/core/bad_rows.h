#pragma once

#include <cstdint>
#include <cstdio>
#include <memory>
#include <mutex>

#include "core/spec.h"
#include "core/status.h"

namespace towline {

// The rows that a run sets aside. They wait in a temporary file, since the run may start again. Any thread may call
// Add.
class BadRows {
 public:
  explicit BadRows(const BadRowsSpec& spec) : spec_(spec) {}

  enum class Stage { kReading, kWriting };  // kReading: the source never emitted the row.

  // Fails once there are too many.
  Status Add(const BadRow& row, Stage stage);
  void Clear();

  int64_t count() const { return count_; }
  int64_t never_emitted() const { return never_emitted_; }

  // Gives them all to the spec's log, and closes it.
  Status WriteLog();

 private:
  Status Keep(const BadRow& row);

  struct Close {
    void operator()(std::FILE* file) const { std::fclose(file); }
  };

  const BadRowsSpec& spec_;
  std::mutex mutex_;
  std::unique_ptr<std::FILE, Close> file_;
  int64_t kept_ = 0;
  int64_t count_ = 0;
  int64_t never_emitted_ = 0;
};

}  // namespace towline
