#include "stores/local/listing.h"

#include <fnmatch.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <span>

#include "stores/local/staging.h"

namespace towline::local {
namespace {

namespace fs = std::filesystem;

bool HasWildcard(std::string_view text) { return text.find_first_of("*?[") != std::string_view::npos; }

class Lister {
 public:
  Lister(fs::path base, Hidden hidden) : base_(std::move(base)), hidden_(hidden) {}

  // Adds what `steps` match below `relative`. With no steps left, that is the file or all of the folder.
  Status Walk(const fs::path& relative, std::span<const std::string> steps) {
    const fs::path path = relative.empty() ? base_ : base_ / relative;
    struct stat facts{};
    if (::stat(path.empty() ? "." : path.c_str(), &facts) != 0) return SystemError("read", path.string());
    if (!S_ISDIR(facts.st_mode)) return steps.empty() ? AddFile(path, relative, facts) : Status::OK();

    const std::pair identity(facts.st_dev, facts.st_ino);
    if (std::ranges::contains(ancestors_, identity)) return Failure("{} links to a folder above it", path.string());
    ancestors_.push_back(identity);
    std::error_code error;
    for (fs::directory_iterator entry(path.empty() ? "." : path, error); !error && entry != fs::directory_iterator();
         entry.increment(error)) {
      ARROW_RETURN_NOT_OK(Visit(relative, entry->path().filename().string(), steps));
    }
    ancestors_.pop_back();
    return error ? Failure("cannot list {}: {}", path.string(), error.message()) : Status::OK();
  }

  std::vector<ListedFile> TakeSorted() {
    std::ranges::sort(files_, [](const ListedFile& a, const ListedFile& b) {
      return ::strverscmp(a.path.c_str(), b.path.c_str()) < 0;
    });
    // Two "**" can reach one file in two ways.
    const auto repeats = std::ranges::unique(files_, {}, &ListedFile::path);
    files_.erase(repeats.begin(), repeats.end());
    return std::move(files_);
  }

 private:
  Status Visit(const fs::path& folder, const std::string& name, std::span<const std::string> steps) {
    if (IsStagingName(name)) return Status::OK();
    const bool skipped = hidden_ == Hidden::kSkip && IsHiddenName(name);
    if (steps.empty()) return skipped ? Status::OK() : Walk(folder / name, steps);
    if (steps.front() == "**") {
      ARROW_RETURN_NOT_OK(Visit(folder, name, steps.subspan(1)));
      return skipped || steps.size() == 1 ? Status::OK() : Walk(folder / name, steps);
    }
    if (skipped && !IsHiddenName(steps.front())) return Status::OK();
    if (name != steps.front() && ::fnmatch(steps.front().c_str(), name.c_str(), 0) != 0) return Status::OK();
    return Walk(folder / name, steps.subspan(1));
  }

  Status AddFile(const fs::path& path, const fs::path& relative, const struct stat& facts) {
    if (!S_ISREG(facts.st_mode)) return Failure("{} is not a regular file", path.string());
    files_.push_back({.path = path.string(),
                      .relative_path = (relative.empty() ? path.filename() : relative).string(),
                      .bytes = facts.st_size,
                      .modified_ns = ModifiedNs(facts)});
    return Status::OK();
  }

  fs::path base_;
  Hidden hidden_;
  std::vector<std::pair<dev_t, ino_t>> ancestors_;
  std::vector<ListedFile> files_;
};

}  // namespace

Result<std::vector<ListedFile>> ListFiles(const std::string& pattern, Hidden hidden) {
  // A name that exists as it is spelled, such as "report [final].csv", is not a wildcard.
  fs::path base;
  std::vector<std::string> steps;
  for (const fs::path& step : fs::path(pattern)) {
    std::error_code ignored;
    if (step.empty()) continue;
    if (steps.empty() && (!HasWildcard(step.native()) || fs::exists(base / step, ignored))) {
      base /= step;
    } else {
      steps.push_back(step.string());
    }
  }
  Lister lister(base, hidden);
  ARROW_RETURN_NOT_OK(lister.Walk({}, steps));
  std::vector<ListedFile> files = lister.TakeSorted();
  if (files.empty()) return Failure("{} {}", pattern, steps.empty() ? "holds no data files" : "matches no file");
  return files;
}

bool IsPipe(const std::string& path) {
  if (path == "-" || path == "/dev/stdin" || path == "/dev/stdout") return true;
  struct stat facts{};
  return ::stat(path.c_str(), &facts) == 0 && !S_ISREG(facts.st_mode) && !S_ISDIR(facts.st_mode);
}

}  // namespace towline::local
