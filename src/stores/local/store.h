// Local and mounted file systems. A key is a path as the user gave it, and the empty key is the working folder.
//
// What is neither a file nor a folder (a FIFO, a broken link, a loop of links) is listed with a negative size, and with
// what it is in place of a version. Nothing is synced to disk: see MakeDurable.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "stores/store.h"

namespace towline::local {

enum class Links { kFollow, kRefuse };

struct StoreOptions {
  Links links = Links::kFollow;

  // A folder's key, with which every key starts. With Links::kRefuse, no write below it passes through a link.
  std::string root;

  // Set where `root` is a new folder or file that nobody sees yet, to what messages call it. Files are then written in
  // place.
  std::string staged_as;
};

// `context` outlives it.
std::shared_ptr<Store> OpenStore(RunContext& context, StoreOptions options = {});

// Waits until a file is on disk, or all that was written to a folder's file system: one wait, however many files.
Status MakeDurable(const std::string& key);

}  // namespace towline::local
