#include "connectors/trees/item.h"

#include <arrow/buffer.h>

#include <cstring>
#include <filesystem>
#include <future>

#include "connectors/trees/tree.h"

namespace towline {
namespace tree {
namespace {

constexpr size_t kSpoolChunkBytes = 1 << 20;

// The key and the version follow it.
struct ItemHead {
  int64_t bytes;
  int64_t modified_ns;
  int64_t part_bytes;
  int64_t part;
  uint32_t key_size;
  uint32_t version_size;
  uint32_t base_size;
  uint32_t holds_entries;
};

std::vector<Item> ItemsIn(std::string_view bytes) {
  std::vector<Item> items;
  while (!bytes.empty()) items.push_back(Item::TakeFrom(bytes));
  return items;
}

}  // namespace

void Item::AppendTo(std::string& bytes) const {
  const ItemHead head{entry.bytes,
                      entry.modified_ns,
                      part_bytes,
                      part,
                      static_cast<uint32_t>(entry.key.size()),
                      static_cast<uint32_t>(entry.version.size()),
                      static_cast<uint32_t>(base_size),
                      holds_entries};
  bytes.append(reinterpret_cast<const char*>(&head), sizeof head).append(entry.key).append(entry.version);
}

Item Item::TakeFrom(std::string_view& bytes) {
  ItemHead head{};
  std::memcpy(&head, bytes.data(), sizeof head);
  Entry entry{std::string(bytes.substr(sizeof head, head.key_size)), head.bytes, head.modified_ns,
              std::string(bytes.substr(sizeof head + head.key_size, head.version_size))};
  bytes.remove_prefix(sizeof head + head.key_size + head.version_size);
  return {{std::move(entry), head.base_size, head.holds_entries != 0}, head.part_bytes, head.part};
}

Status Spool::Add(const Item& item) {
  const std::scoped_lock lock(mutex_);
  item.AppendTo(newest_);
  if (newest_.size() < kSpoolChunkBytes) return Status::OK();
  if (!file_) {
    std::error_code ignored;
    ARROW_ASSIGN_OR_RAISE(file_, local::ScratchFile::Create(std::filesystem::temp_directory_path(ignored).string()));
  }
  ARROW_ASSIGN_OR_RAISE(const int64_t position, file_->Append(arrow::Buffer(newest_)));
  chunks_.emplace_back(position, std::ssize(newest_));
  newest_.clear();
  return Status::OK();
}

Status Spool::Drain(const std::function<Status(std::span<const Item>)>& take) {
  for (const auto& [position, size] : std::exchange(chunks_, {})) {
    ARROW_ASSIGN_OR_RAISE(const auto chunk, file_->Take(position, size));
    ARROW_RETURN_NOT_OK(take(ItemsIn(std::string_view(*chunk))));
  }
  return take(ItemsIn(std::exchange(newest_, {})));
}

Status Spool::DrainInParallel(int threads, const std::function<Status(std::span<const Item>)>& take) {
  return Drain([&](std::span<const Item> items) {
    const size_t share = (items.size() / threads) + 1;
    std::vector<std::future<Status>> running;
    for (size_t first = 0; first < items.size(); first += share) {
      running.push_back(
          std::async(std::launch::async, take, items.subspan(first, std::min(share, items.size() - first))));
    }
    Status first_error;
    for (auto& outcome : running) first_error &= outcome.get();
    return first_error;
  });
}

}  // namespace tree

std::vector<FileRange> FilesOfSplit(const Split& split) {
  std::vector<FileRange> files;
  for (const tree::Item& item : tree::ItemsIn(split.condition)) {
    if (item.entry.is_folder() && (item.holds_entries || item.relative_key().empty())) continue;
    files.push_back({std::string(item.relative_key()), item.offset(), item.bytes()});
  }
  return files;
}

}  // namespace towline
