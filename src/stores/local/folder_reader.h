#pragma once

#include <dirent.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "stores/local/store.h"

namespace towline::local {

// What is at `path`, with '/' added to a folder's key. Empty where there is nothing.
Result<std::optional<Entry>> Describe(const std::string& path, Links links);

// Reads the entries of one folder that start with a prefix, some at a time.
class FolderReader {
 public:
  // Null where there is no such folder.
  static Result<std::unique_ptr<FolderReader>> Open(const std::string& prefix, Links links);

  FolderReader(DIR* stream, std::string folder, std::string name_prefix, Links links);

  Result<std::vector<Entry>> ReadSome();
  bool ended() const { return ended_; }

 private:
  std::unique_ptr<DIR, int (*)(DIR*)> stream_;
  std::string folder_;
  std::string name_prefix_;
  Links links_;
  bool ended_ = false;
};

}  // namespace towline::local
