// What runs and triggers remember: a file of JSON lines that only grows, under a header with its version.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include "adf/json.h"
#include "stores/local/descriptor.h"

namespace towline::adf {

// In $TOWLINE_HOME, else in the XDG state folder.
Result<std::filesystem::path> StatePath(std::string_view folder, std::string_view name);

// 32 hexadecimal digits of SHA-256.
std::string Digest(std::string_view text);

// Values by key. The last line for a key counts, and null removes it. Any thread may call it.
class StateFile {
 public:
  using Values = std::map<std::string, Json>;

  // Makes it where there is none, for its owner alone. Fails where another process has it open.
  static Result<std::unique_ptr<StateFile>> Open(const std::filesystem::path& path);

  // Takes no lock. A missing file has no values.
  static Result<Values> Read(const std::filesystem::path& path);

  StateFile(std::filesystem::path path, int descriptor) : path_(std::move(path)), file_(descriptor) {}

  const std::filesystem::path& path() const { return path_; }
  const Values& earlier() const { return earlier_; }  // As it was opened.

  Status Put(const std::string& key, const Json& value);
  Status Sync();
  void Remove();

 private:
  Status Append(const Json& line);

  const std::filesystem::path path_;
  const local::Descriptor file_;
  Values earlier_;
  std::mutex mutex_;
  Status broken_;
};

}  // namespace towline::adf
