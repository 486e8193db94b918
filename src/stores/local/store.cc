#include "stores/local/store.h"

#include <arrow/util/string.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <atomic>
#include <cerrno>
#include <filesystem>
#include <map>
#include <mutex>

#include "stores/local/attributes.h"
#include "stores/local/descriptor.h"
#include "stores/local/folder_reader.h"
#include "stores/local/paths.h"

namespace towline::local {
namespace {

constexpr int64_t kCopyBufferBytes = 256 << 10;

const char* PathOf(const std::string& key) { return key.empty() ? "." : key.c_str(); }

// A file that is open for reading, and what the listing said of it.
class Original {
 public:
  static Result<Original> Open(const Entry& entry) {
    // A FIFO that has taken the file's place must not make this wait.
    Descriptor descriptor(::open(entry.key.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
    if (!descriptor.is_open()) return SystemError("read", entry.key);
    return Original(std::move(descriptor), entry);
  }

  int descriptor() const { return descriptor_.get(); }

  Status ReadAt(int64_t offset, std::span<char> out) const {
    while (!out.empty()) {
      const ssize_t got = ::pread(descriptor(), out.data(), out.size(), offset);
      if (got == 0) return Changed();
      if (got < 0 && errno == EINTR) continue;
      if (got < 0) return SystemError("read", entry_->key);
      offset += got;
      out = out.subspan(got);
    }
    return Status::OK();
  }

  // Returns its permission bits.
  Result<mode_t> CheckUnchanged() const {
    struct stat facts{};
    if (::fstat(descriptor(), &facts) != 0) return SystemError("read", entry_->key);
    if (facts.st_size != entry_->bytes || ModifiedNs(facts) != entry_->modified_ns) return Changed();
    return facts.st_mode & 0777;
  }

 private:
  Original(Descriptor descriptor, const Entry& entry) : descriptor_(std::move(descriptor)), entry_(&entry) {}

  Status Changed() const {
    return Failure("{} changed while it was being read; copy it when it is complete", entry_->key);
  }

  Descriptor descriptor_;
  const Entry* entry_;
};

class FileSystem final : public Store {
 public:
  FileSystem(RunContext& context, StoreOptions options) : context_(context), options_(std::move(options)) {}

  StoreTraits traits() const override { return {.real_folders = true, .useful_requests = 4}; }

  std::string UrlOf(std::string_view key) const override {
    if (!staged()) return key.empty() ? "./" : std::string(key);
    return options_.staged_as + std::string(key.substr(options_.root.size()));
  }

  // A folder stays open between its pages, since not every file system can find its place again.
  Result<ListPage> List(const std::string& prefix, bool deep, const std::string& page) override {
    if (deep) return Failure("{} can only be listed a folder at a time", UrlOf(prefix));
    std::unique_ptr<FolderReader> reader;
    if (page.empty()) {
      ARROW_ASSIGN_OR_RAISE(reader, FolderReader::Open(prefix, options_.links));
      if (!reader) return ListPage{};
    } else {
      const std::scoped_lock lock(mutex_);
      auto held = open_folders_.extract(page);
      if (!held) return Failure("the listing of {} cannot be continued", UrlOf(prefix));
      reader = std::move(held.mapped());
    }
    ListPage listed;
    ARROW_ASSIGN_OR_RAISE(listed.entries, reader->ReadSome());
    if (reader->ended()) return listed;
    listed.next_page = std::to_string(serial_++);
    const std::scoped_lock lock(mutex_);
    open_folders_.emplace(listed.next_page, std::move(reader));
    return listed;
  }

  Result<std::optional<Entry>> Stat(const std::string& key) override {
    ARROW_ASSIGN_OR_RAISE(std::optional<Entry> entry, Describe(key, options_.links));
    return entry && entry->key == key ? entry : std::nullopt;
  }

  Status Read(const Entry& entry, int64_t offset, std::span<char> out, Attributes* attributes) override {
    ARROW_ASSIGN_OR_RAISE(const ReadRange read, OpenRanges(entry));
    ARROW_RETURN_NOT_OK(read(offset, out));
    return attributes != nullptr ? ReadAttributes(entry, false).Value(attributes) : Status::OK();
  }

  Result<ReadRange> OpenRanges(const Entry& entry) override {
    ARROW_ASSIGN_OR_RAISE(Original opened, Original::Open(entry));
    return ReadRange([original = std::make_shared<Original>(std::move(opened))](int64_t offset, std::span<char> out) {
      ARROW_RETURN_NOT_OK(original->ReadAt(offset, out));
      return original->CheckUnchanged().status();
    });
  }

  Result<Attributes> ReadAttributes(const Entry& entry, bool with_permissions) override {
    ARROW_ASSIGN_OR_RAISE(Attributes attributes, ReadAttributesOf(PathOf(entry.key), with_permissions));
    attributes.modified_ns = entry.modified_ns;
    return attributes;
  }

  Status Put(const std::string& key, std::string_view bytes, const Attributes& attributes,
             IfExists if_exists) override {
    NewFile file(*this, key, attributes, if_exists);
    ARROW_RETURN_NOT_OK(file.Create(0666));
    ARROW_RETURN_NOT_OK(file.PutPart(0, 0, bytes));
    return file.Complete(1);
  }

  Result<std::unique_ptr<Upload>> BeginUpload(const std::string& key, const Attributes& attributes,
                                              IfExists if_exists) override {
    auto file = std::make_unique<NewFile>(*this, key, attributes, if_exists);
    ARROW_RETURN_NOT_OK(file->Create(0666));
    return file;
  }

  // As with cp, the copy is no more open to others than the original.
  Result<bool> CopyFrom(Store& from, const Entry& entry, const std::string& key, const Attributes& attributes,
                        IfExists if_exists) override {
    if (!IsFileSystem(from)) return false;
    ARROW_ASSIGN_OR_RAISE(const Original original, Original::Open(entry));
    ARROW_ASSIGN_OR_RAISE(const mode_t mode, original.CheckUnchanged());
    NewFile file(*this, key, attributes, if_exists);
    ARROW_RETURN_NOT_OK(file.Create(mode | S_IWUSR));
    ARROW_RETURN_NOT_OK(file.CopyRange(original, 0, entry.bytes));
    ARROW_RETURN_NOT_OK(file.Complete(1));
    return true;
  }

  Status MakeFolder(const std::string& key, const Attributes& attributes) override {
    ARROW_ASSIGN_OR_RAISE(const Descriptor place, OpenFolder(key, /*make=*/true));
    const Descriptor folder(::openat(place.get(), ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (!folder.is_open()) return SystemError("open", UrlOf(key));
    return ApplyAttributes(folder.get(), attributes, UrlOf(key), context_);
  }

  Status Delete(std::span<const std::string> keys) override {
    for (const std::string& key : keys) {
      const bool is_folder = key.ends_with('/');
      const std::string path = key.substr(0, key.size() - (is_folder ? 1 : 0));
      const size_t name = path.rfind('/') + 1;
      ARROW_ASSIGN_OR_RAISE(const Descriptor folder, OpenFolder(path.substr(0, name), /*make=*/false));
      if (!folder.is_open() || ::unlinkat(folder.get(), path.c_str() + name, is_folder ? AT_REMOVEDIR : 0) == 0)
        continue;
      if (errno != ENOENT && errno != ENOTEMPTY) return SystemError("delete", UrlOf(key));
    }
    return Status::OK();
  }

 private:
  // Written under a hidden name beside its own, or in place where the store is staged.
  class NewFile final : public Upload {
   public:
    NewFile(FileSystem& store, std::string key, Attributes attributes, IfExists if_exists)
        : store_(store), key_(std::move(key)), attributes_(std::move(attributes)), if_exists_(if_exists) {}

    ~NewFile() override {
      if (!unfinished_name_.empty()) ::unlinkat(folder_.get(), unfinished_name_.c_str(), 0);
    }

    Status Create(mode_t mode) {
      constexpr int kFlags = O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC;
      if (key_.contains('\0') || key_.ends_with('/')) return Failure("no file can be named {}", Excerpt(url()));
      if (attributes_.permissions && attributes_.permissions->mode) mode = 0600;
      if (store_.staged()) {
        file_ = Descriptor(::open(key_.c_str(), kFlags, mode));
        if (file_.is_open()) return Status::OK();
      }
      ARROW_ASSIGN_OR_RAISE(folder_, store_.OpenFolder(key_.substr(0, key_.rfind('/') + 1), /*make=*/true));
      // What replaces a private file must be private too.
      struct stat old{};
      if (::fstatat(folder_.get(), name(), &old, AT_SYMLINK_NOFOLLOW) == 0) mode &= old.st_mode | S_IRWXU;
      const std::string written = store_.staged() ? name() : UnfinishedKey("", store_.context_, store_.serial_++);
      file_ = Descriptor(::openat(folder_.get(), written.c_str(), kFlags, mode));
      if (!file_.is_open()) return CreationError();
      if (!store_.staged()) unfinished_name_ = written;
      return Status::OK();
    }

    Status PutPart(int64_t /*number*/, int64_t offset, std::string_view bytes) override {
      while (!bytes.empty()) {
        const ssize_t wrote = ::pwrite(file_.get(), bytes.data(), bytes.size(), offset);
        if (wrote < 0 && errno == EINTR) continue;
        if (wrote < 0) return SystemError("write to", url());
        offset += wrote;
        bytes.remove_prefix(wrote);
      }
      return Status::OK();
    }

    Result<bool> CopyPart(int64_t number, int64_t offset, int64_t bytes, Store& from, const Entry& entry) override {
      if (!IsFileSystem(from)) return false;
      ARROW_ASSIGN_OR_RAISE(const Original original, Original::Open(entry));
      if (number == 0 && !attributes_.permissions) {
        ARROW_ASSIGN_OR_RAISE(const mode_t mode, original.CheckUnchanged());
        TakeModeOf(mode);
      }
      ARROW_RETURN_NOT_OK(CopyRange(original, offset, bytes));
      // The disk works while we do, so that the sync at the end has little left to wait for.
      ::sync_file_range(file_.get(), offset, bytes, SYNC_FILE_RANGE_WRITE);
      return true;
    }

    Status CopyRange(const Original& original, off_t offset, int64_t bytes) {
      const off_t end = offset + bytes;
      while (offset < end && store_.kernel_copies_) {
        off_t written = offset;
        const ssize_t copied =
            ::copy_file_range(original.descriptor(), &offset, file_.get(), &written, end - offset, 0);
        // Most pairs of file systems refuse. A real error comes back below, where its side is known.
        if (copied <= 0) store_.kernel_copies_ = false;
      }
      while (offset < end) {
        thread_local std::vector<char> buffer(kCopyBufferBytes);
        const std::span<char> piece(buffer.data(), std::min(kCopyBufferBytes, end - offset));
        ARROW_RETURN_NOT_OK(original.ReadAt(offset, piece));
        ARROW_RETURN_NOT_OK(PutPart(0, offset, {piece.data(), piece.size()}));
        offset += std::ssize(piece);
      }
      return original.CheckUnchanged().status();
    }

    Status Complete(int64_t /*parts*/) override {
      if (file_.is_open()) {
        ARROW_RETURN_NOT_OK(ApplyAttributes(file_.get(), attributes_, url(), store_.context_));
        if (!file_.Close()) failure_ = SystemError("write to", url());
      }
      if (!failure_.ok() || unfinished_name_.empty()) return failure_;
      if (!Rename()) return CreationError();
      unfinished_name_.clear();
      return Status::OK();
    }

   private:
    const char* name() const { return key_.c_str() + (key_.rfind('/') + 1); }
    std::string url() const { return store_.UrlOf(key_); }

    // Whoever may not read the original gets nothing, and whoever may read the copy may run it as the original.
    void TakeModeOf(mode_t original) {
      struct stat facts{};
      if (::fstat(file_.get(), &facts) != 0) return;
      ::fchmod(file_.get(), (facts.st_mode | ((facts.st_mode & 0444) >> 2)) & (original | S_IWUSR));
    }

    bool Rename() {
      const int folder = folder_.get();
      if (if_exists_ == IfExists::kFail) {
        if (::renameat2(folder, unfinished_name_.c_str(), folder, name(), RENAME_NOREPLACE) == 0) return true;
        // EINVAL: the file system (NFS, for one) has only the plain rename.
        if (errno != EINVAL) return false;
        if (::faccessat(folder, name(), F_OK, AT_SYMLINK_NOFOLLOW) == 0) {
          errno = EEXIST;
          return false;
        }
      }
      return ::renameat(folder, unfinished_name_.c_str(), folder, name()) == 0;
    }

    Status CreationError() const {
      if (errno == EISDIR) return Failure("cannot write the file {}: a folder has that name", url());
      if (errno != EEXIST) return SystemError("create", url());
      return MakeError(Fault::kExists, fmt::format("{} exists already", url()));
    }

    FileSystem& store_;
    std::string key_;
    Attributes attributes_;
    IfExists if_exists_;
    Descriptor folder_;
    Descriptor file_;
    std::string unfinished_name_;
    Status failure_;
  };

  static bool IsFileSystem(Store& store) { return dynamic_cast<FileSystem*>(&store.innermost()) != nullptr; }
  bool staged() const { return !options_.staged_as.empty(); }

  // Not open where it is missing and not to be made.
  Result<Descriptor> OpenFolder(const std::string& key, bool make) const {
    constexpr int kFlags = O_PATH | O_DIRECTORY | O_CLOEXEC;
    const bool confined = options_.links == Links::kRefuse && key.starts_with(options_.root);
    std::string path = confined ? options_.root : key;
    Descriptor folder(::open(PathOf(path), kFlags));
    if (!folder.is_open() && errno == ENOENT && make) {
      std::error_code error;
      std::filesystem::create_directories(path, error);
      if (error) return Failure("cannot create {}: {}", UrlOf(path), error.message());
      folder = Descriptor(::open(PathOf(path), kFlags));
    }
    while (folder.is_open() && path.size() < key.size()) {
      const std::string name = key.substr(path.size(), key.find('/', path.size()) - path.size());
      if (name == "..") return Failure("{} leads out of {}", UrlOf(key), UrlOf(options_.root));
      path += name + '/';
      if (make && ::mkdirat(folder.get(), name.c_str(), 0777) != 0 && errno != EEXIST) {
        return SystemError("create", UrlOf(path));
      }
      folder = Descriptor(::openat(folder.get(), name.c_str(), kFlags | O_NOFOLLOW));
    }
    if (folder.is_open() || (!make && errno == ENOENT)) return folder;
    if (errno != ENOTDIR) return SystemError("open", UrlOf(path));
    return Failure("cannot write below {}: a file or a symbolic link is in the way", UrlOf(path));
  }

  RunContext& context_;
  StoreOptions options_;
  std::atomic<bool> kernel_copies_ = true;
  std::atomic<int64_t> serial_ = 0;
  std::mutex mutex_;
  std::map<std::string, std::unique_ptr<FolderReader>> open_folders_;
};

}  // namespace

std::shared_ptr<Store> OpenStore(RunContext& context, StoreOptions options) {
  return std::make_shared<FileSystem>(context, std::move(options));
}

Status MakeDurable(const std::string& key) {
  const Descriptor descriptor(::open(PathOf(key), O_RDONLY | O_CLOEXEC));
  const auto sync = Entry{key}.is_folder() ? ::syncfs : ::fsync;
  return descriptor.is_open() && sync(descriptor.get()) == 0 ? Status::OK() : SystemError("write to", key);
}

}  // namespace towline::local
