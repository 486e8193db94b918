#include "stores/local/folder_reader.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>

#include "stores/local/paths.h"
#include "stores/local/staging.h"

namespace towline::local {
namespace {

constexpr size_t kPageEntries = 500;

// A loop, however many links form it, comes back to a folder that the path has passed through.
bool IsOnPath(const struct stat& folder, const std::string& path) {
  const auto is_folder = [&](const std::string& above) {
    struct stat facts{};
    return ::stat(above.c_str(), &facts) == 0 && facts.st_dev == folder.st_dev && facts.st_ino == folder.st_ino;
  };
  size_t slash = path.rfind('/');
  for (; slash != std::string::npos; slash = slash == 0 ? std::string::npos : path.rfind('/', slash - 1)) {
    if (is_folder(path.substr(0, slash + 1))) return true;
  }
  return !path.starts_with('/') && is_folder(".");
}

Entry Irregular(std::string path, std::string what) { return {std::move(path), -1, 0, std::move(what)}; }

Result<std::optional<Entry>> DescribeAt(int folder, const char* name, std::string path, Links links) {
  struct stat facts{};
  if (::fstatat(folder, name, &facts, AT_SYMLINK_NOFOLLOW) != 0) {
    if (errno == ENOENT || errno == ENOTDIR || errno == ENAMETOOLONG) return std::nullopt;
    return SystemError("read", path);
  }
  if (S_ISLNK(facts.st_mode)) {
    if (links == Links::kRefuse) return Irregular(std::move(path), "a symbolic link");
    if (::fstatat(folder, name, &facts, 0) != 0) return Irregular(std::move(path), "a broken link");
    if (S_ISDIR(facts.st_mode) && IsOnPath(facts, path))
      return Irregular(std::move(path), "a link to a folder above it");
  }
  if (S_ISREG(facts.st_mode)) return Entry{std::move(path), facts.st_size, ModifiedNs(facts)};
  if (!S_ISDIR(facts.st_mode)) return Irregular(std::move(path), "not a regular file");
  if (!path.empty() && !path.ends_with('/')) path += '/';
  return Entry{std::move(path), 0, ModifiedNs(facts)};
}

}  // namespace

Result<std::optional<Entry>> Describe(const std::string& path, Links links) {
  if (path.contains('\0')) return std::nullopt;
  return DescribeAt(AT_FDCWD, path.empty() ? "." : path.c_str(), path, links);
}

Result<std::unique_ptr<FolderReader>> FolderReader::Open(const std::string& prefix, Links links) {
  const std::string folder = prefix.substr(0, prefix.rfind('/') + 1);
  DIR* stream = ::opendir(folder.empty() ? "." : folder.c_str());
  if (stream != nullptr) return std::make_unique<FolderReader>(stream, folder, prefix.substr(folder.size()), links);
  if (errno == ENOENT || errno == ENOTDIR) return nullptr;
  return SystemError("list", folder.empty() ? "." : folder);
}

FolderReader::FolderReader(DIR* stream, std::string folder, std::string name_prefix, Links links)
    : stream_(stream, ::closedir), folder_(std::move(folder)), name_prefix_(std::move(name_prefix)), links_(links) {}

Result<std::vector<Entry>> FolderReader::ReadSome() {
  std::vector<Entry> entries;
  while (entries.size() < kPageEntries) {
    errno = 0;
    const dirent* next = ::readdir(stream_.get());
    if (next == nullptr && errno != 0) return SystemError("list", folder_);
    ended_ = next == nullptr;
    if (ended_) break;
    const std::string_view name = next->d_name;
    if (name == "." || name == ".." || !name.starts_with(name_prefix_) || IsStagingName(name)) continue;
    ARROW_ASSIGN_OR_RAISE(auto entry, DescribeAt(::dirfd(stream_.get()), next->d_name, folder_ + next->d_name, links_));
    if (entry) entries.push_back(*std::move(entry));
  }
  return entries;
}

}  // namespace towline::local
