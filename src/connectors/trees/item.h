#pragma once

#include <functional>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/sink.h"
#include "stores/local/output.h"
#include "stores/walk.h"

namespace towline::tree {

// A folder, a file, or one range of a file. As bytes, items fill a Split's `condition` and a WholeFile.
struct Item : Found {
  int64_t part_bytes = 0;  // Zero where the file is not cut.
  int64_t part = 0;

  int64_t parts() const { return part_bytes == 0 ? 1 : (entry.bytes + part_bytes - 1) / part_bytes; }
  int64_t offset() const { return part * part_bytes; }
  int64_t bytes() const {
    return part_bytes == 0 ? std::max<int64_t>(entry.bytes, 0) : std::min(part_bytes, entry.bytes - offset());
  }

  // Where it goes inside the target.
  std::string_view name(bool flattened) const {
    return flattened ? std::string_view(entry.key).substr(entry.key.rfind('/') + 1) : relative_key();
  }

  void AppendTo(std::string& bytes) const;

  // Takes the first item off `bytes`.
  static Item TakeFrom(std::string_view& bytes);
};

// Hands each item that a tree's Reader emits to `take`.
class ItemWriter final : public Writer {
 public:
  explicit ItemWriter(std::function<Status(const Item&)> take) : take_(std::move(take)) {}

  Status Write(const Batch& batch) override {
    std::string_view encoded = std::get<WholeFile>(batch).item;
    return take_(Item::TakeFrom(encoded));
  }
  Result<Receipt> Finish() override { return Receipt{}; }

 private:
  std::function<Status(const Item&)> take_;
};

// Items that wait for the commit, on disk once they are many.
class Spool {
 public:
  // Any thread may call it.
  Status Add(const Item& item);

  // Hands over all items, some thousands at a time, and forgets them.
  Status Drain(const std::function<Status(std::span<const Item>)>& take);

  // As Drain, but `take` runs on up to `threads` threads at once.
  Status DrainInParallel(int threads, const std::function<Status(std::span<const Item>)>& take);

 private:
  std::mutex mutex_;
  std::string newest_;
  std::optional<local::ScratchFile> file_;
  std::vector<std::pair<int64_t, int64_t>> chunks_;  // Position and size.
};

}  // namespace towline::tree
