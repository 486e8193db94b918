#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <condition_variable>
#include <mutex>

#include "stores/http/address.h"
#include "stores/http/client.h"
#include "stores/http/text.h"
#include "stores/sftp/session.h"
#include "stores/sftp/sftp.h"
#include "stores/steadied.h"

namespace towline::sftp {
namespace {

constexpr int64_t kSecond = 1'000'000'000;

// sshd starts to drop connections when ten are signing in at once.
constexpr int kMostSigningIn = 4;

using Facts = LIBSSH2_SFTP_ATTRIBUTES;

struct CloseHandle {
  void operator()(LIBSSH2_SFTP_HANDLE* handle) const { libssh2_sftp_close_handle(handle); }
};
using Handle = std::unique_ptr<LIBSSH2_SFTP_HANDLE, CloseHandle>;

std::string PathOf(std::string_view key) {
  if (key.size() > 1 && key.ends_with('/')) key.remove_suffix(1);
  return key.starts_with("/~/") || key == "/~" ? fmt::format(".{}", key.substr(2)) : std::string(key);
}

// Without steps that lead nowhere, so that two spellings of a folder are seen to be one.
std::string Tidied(std::string path) {
  for (const std::string_view idle : {"/./", "//"}) {
    for (size_t at = 0; (at = path.find(idle)) != std::string::npos;) path.erase(at, idle.size() - 1);
  }
  return path;
}

std::string FolderOf(const std::string& key) { return key.substr(0, key.rfind('/', key.size() - 2) + 1); }

Entry EntryOf(const std::string& name, const Facts& facts) {
  const auto modified_ns = static_cast<int64_t>(facts.mtime) * kSecond;
  if (LIBSSH2_SFTP_S_ISDIR(facts.permissions)) return {name.ends_with('/') ? name : name + '/', 0, modified_ns};
  if (LIBSSH2_SFTP_S_ISREG(facts.permissions)) return {name, static_cast<int64_t>(facts.filesize), modified_ns};
  return {name, -1, modified_ns};
}

Result<std::optional<Facts>> FactsOf(Session& session, const std::string& key) {
  Facts facts{};
  if (libssh2_sftp_stat(session.sftp(), PathOf(key).c_str(), &facts) == 0) return facts;
  if (session.missing()) return std::nullopt;
  return session.Error();
}

Status MakeFolders(Session& session, const std::string& key) {
  ARROW_ASSIGN_OR_RAISE(std::optional<Facts> facts, FactsOf(session, key));
  if (!facts) {
    if (key.size() > 1) ARROW_RETURN_NOT_OK(MakeFolders(session, FolderOf(key)));
    if (libssh2_sftp_mkdir(session.sftp(), PathOf(key).c_str(), 0777) == 0) return Status::OK();
    // Another worker may have been first.
    Status error = session.Error();
    facts = FactsOf(session, key).ValueOr(std::nullopt);
    if (!facts) return error;
  }
  return LIBSSH2_SFTP_S_ISDIR(facts->permissions) ? Status::OK() : Failure("the file {} is in the way", PathOf(key));
}

class SftpStore final : public Store {
 public:
  SftpStore(Login login, RunContext& context) : login_(std::move(login)), context_(context) {}

  StoreTraits traits() const override { return {.real_folders = true, .useful_requests = 8}; }

  std::string UrlOf(std::string_view key) const override {
    return fmt::format("sftp://{}@{}{}{}", login_.user, login_.host,
                       login_.port == 22 ? "" : fmt::format(":{}", login_.port), key);
  }

  Result<ListPage> List(const std::string& prefix, bool /*deep*/, const std::string& /*page*/) override {
    const std::string folder = prefix.substr(0, prefix.rfind('/') + 1);
    ListPage listed;
    ARROW_RETURN_NOT_OK(Call("list", folder, [&](Session& session) {
      const Handle handle(libssh2_sftp_opendir(session.sftp(), PathOf(folder).c_str()));
      if (!handle) return session.missing() ? Status::OK() : session.Error();
      std::array<char, 4096> room;
      for (Facts facts{};;) {
        const int size = libssh2_sftp_readdir(handle.get(), room.data(), room.size(), &facts);
        if (size <= 0) return size == 0 ? Status::OK() : session.Error();
        const std::string name(room.data(), size);
        if (name == "." || name == ".." || !(folder + name).starts_with(prefix)) continue;
        ARROW_ASSIGN_OR_RAISE(listed.entries.emplace_back(), Listed(session, folder + name, facts));
      }
    }));
    return listed;
  }

  Result<std::optional<Entry>> Stat(const std::string& key) override {
    std::optional<Facts> facts;
    ARROW_RETURN_NOT_OK(Call("read", key, [&](Session& session) { return FactsOf(session, key).Value(&facts); }));
    if (!facts || LIBSSH2_SFTP_S_ISDIR(facts->permissions) != key.ends_with('/')) return std::nullopt;
    return EntryOf(key, *facts);
  }

  Status Read(const Entry& entry, int64_t offset, std::span<char> out, Attributes* attributes) override {
    if (attributes != nullptr) *attributes = {.modified_ns = entry.modified_ns};
    return Call("read", entry.key, [&](Session& session) {
      const Handle file(libssh2_sftp_open(session.sftp(), PathOf(entry.key).c_str(), LIBSSH2_FXF_READ, 0));
      if (!file) return session.Error();
      libssh2_sftp_seek64(file.get(), offset);
      while (!out.empty()) {
        // The library asks for four times as much ahead, and what lies past the range would be wasted.
        const size_t wanted = std::min(out.size(), std::clamp<size_t>(out.size() / 4, 32 << 10, 1 << 20));
        const ssize_t got = libssh2_sftp_read(file.get(), out.data(), wanted);
        if (got < 0) return session.Error();
        if (got == 0) break;
        out = out.subspan(got);
      }
      Facts facts{};
      if (libssh2_sftp_fstat(file.get(), &facts) != 0) return session.Error();
      const Entry now = EntryOf(entry.key, facts);
      if (out.empty() && now.bytes == entry.bytes && now.modified_ns == entry.modified_ns) return Status::OK();
      return Failure("it changed while it was being read; copy it when it is complete");
    });
  }

  Result<Attributes> ReadAttributes(const Entry& entry, bool with_permissions) override {
    Attributes attributes{.modified_ns = entry.modified_ns};
    if (!with_permissions) return attributes;
    ARROW_RETURN_NOT_OK(Call("read", entry.key, [&](Session& session) {
      ARROW_ASSIGN_OR_RAISE(const std::optional<Facts> facts, FactsOf(session, entry.key));
      if (!facts) return session.Error();
      attributes.permissions = {facts->permissions & 07777, std::to_string(facts->uid), std::to_string(facts->gid)};
      return Status::OK();
    }));
    return attributes;
  }

  Status Put(const std::string& key, std::string_view bytes, const Attributes& attributes,
             IfExists if_exists) override {
    NewFile file(*this, key, attributes, if_exists);
    ARROW_RETURN_NOT_OK(file.PutPart(0, 0, bytes));
    return file.Complete(1);
  }

  Result<std::unique_ptr<Upload>> BeginUpload(const std::string& key, const Attributes& attributes,
                                              IfExists if_exists) override {
    auto file = std::make_unique<NewFile>(*this, key, attributes, if_exists);
    ARROW_RETURN_NOT_OK(file->PutPart(0, 0, ""));
    return file;
  }

  Status MakeFolder(const std::string& key, const Attributes& attributes) override {
    return Call("create", key, [&](Session& session) {
      ARROW_RETURN_NOT_OK(MakeFolders(session, key));
      return Apply(session, key, attributes);
    });
  }

  Status Delete(std::span<const std::string> keys) override {
    for (const std::string& key : keys) {
      const auto remove = [&](Session& session) {
        const std::string path = PathOf(key);
        const bool folder = key.ends_with('/');
        const int outcome = folder ? libssh2_sftp_rmdir(session.sftp(), path.c_str())
                                   : libssh2_sftp_unlink(session.sftp(), path.c_str());
        if (outcome == 0 || session.missing()) return Status::OK();
        // The protocol has no code for a folder that is not empty.
        Status error = session.Error();
        return folder && session.usable() ? Status::OK() : error;
      };
      ARROW_RETURN_NOT_OK(Call("delete", key, remove, /*despite_stop=*/true));
    }
    return Status::OK();
  }

 private:
  // Written under a hidden name beside its own. Each part may use another connection.
  class NewFile final : public Upload {
   public:
    NewFile(SftpStore& store, std::string key, Attributes attributes, IfExists if_exists)
        : store_(store),
          key_(std::move(key)),
          unfinished_key_(UnfinishedKey(key_, store.context_, store.serial_++)),
          attributes_(std::move(attributes)),
          if_exists_(if_exists) {}

    ~NewFile() override {
      if (begun_ && !published_) std::ignore = RetryCleanup([this] { return store_.Delete({{unfinished_key_}}); });
    }

    Status PutPart(int64_t /*number*/, int64_t offset, std::string_view bytes) override {
      if (key_.contains('\0')) return Failure("no file can be named {}", Excerpt(store_.UrlOf(key_)));
      return store_.Call("write", key_, [&](Session& session) {
        // Only the first call creates it, so a file that something has removed is not taken for whole.
        const bool first = !begun_.exchange(true);
        const long mode = attributes_.permissions ? 0600 : 0666;
        const auto open = [&] {
          return Handle(libssh2_sftp_open(session.sftp(), PathOf(unfinished_key_).c_str(),
                                          LIBSSH2_FXF_WRITE | (first ? LIBSSH2_FXF_CREAT : 0), mode));
        };
        Handle file = open();
        if (!file && first && session.missing()) {
          ARROW_RETURN_NOT_OK(MakeFolders(session, FolderOf(key_)));
          file = open();
        }
        if (!file) return session.Error();
        libssh2_sftp_seek64(file.get(), offset);
        for (std::string_view rest = bytes; !rest.empty();) {
          const ssize_t wrote = libssh2_sftp_write(file.get(), rest.data(), std::min<size_t>(rest.size(), 2 << 20));
          if (wrote < 0) return session.Error();
          rest.remove_prefix(wrote);
        }
        return libssh2_sftp_close_handle(file.release()) == 0 ? Status::OK() : session.Error();
      });
    }

    Status Complete(int64_t /*parts*/) override {
      return store_.Call("write", key_, [&](Session& session) {
        // After a lost answer, the hidden file is gone if it was renamed.
        if (renaming_) {
          ARROW_ASSIGN_OR_RAISE(const auto hidden, FactsOf(session, unfinished_key_));
          ARROW_ASSIGN_OR_RAISE(const auto shown, FactsOf(session, key_));
          published_ = !hidden && shown;
          if (published_) return Status::OK();
        }
        ARROW_RETURN_NOT_OK(store_.Apply(session, unfinished_key_, attributes_));
        renaming_ = true;
        ARROW_RETURN_NOT_OK(Rename(session));
        published_ = true;
        return Status::OK();
      });
    }

   private:
    // The protocol's own rename never overwrites.
    Status Rename(Session& session) const {
      const std::string from = PathOf(unfinished_key_);
      const std::string to = PathOf(key_);
      const auto rename = [&] {
        return libssh2_sftp_rename_ex(session.sftp(), from.data(), from.size(), to.data(), to.size(), 0) == 0;
      };
      if (rename()) return Status::OK();
      Status error = session.Error();
      if (!session.usable()) return error;
      ARROW_ASSIGN_OR_RAISE(const std::optional<Facts> old, FactsOf(session, key_));
      if (!old) return error;
      if (LIBSSH2_SFTP_S_ISDIR(old->permissions)) return Failure("a folder has that name");
      if (if_exists_ == IfExists::kFail) return MakeError(Fault::kExists, "it exists already");
      // What replaces a private file must be private too.
      if (!attributes_.permissions) {
        ARROW_RETURN_NOT_OK(store_.Apply(session, unfinished_key_, {.permissions = {{old->permissions & 0777}}}));
      }
      const int outcome = libssh2_sftp_posix_rename(session.sftp(), from.c_str(), to.c_str());
      if (outcome != LIBSSH2_FX_OP_UNSUPPORTED) return outcome == 0 ? Status::OK() : session.Error();
      store_.context_.Note("the SFTP server cannot replace a file in one step, so each was missing for a moment");
      return libssh2_sftp_unlink(session.sftp(), to.c_str()) == 0 && rename() ? Status::OK() : session.Error();
    }

    SftpStore& store_;
    std::string key_;
    std::string unfinished_key_;
    Attributes attributes_;
    IfExists if_exists_;
    std::atomic<bool> begun_ = false;
    bool renaming_ = false;
    bool published_ = false;
  };

  // A link to a file is followed. Through one to a folder, a listing might never end and a deletion reach elsewhere.
  static Result<Entry> Listed(Session& session, const std::string& key, const Facts& facts) {
    if (!LIBSSH2_SFTP_S_ISLNK(facts.permissions)) return EntryOf(key, facts);
    ARROW_ASSIGN_OR_RAISE(const std::optional<Facts> linked, FactsOf(session, key));
    if (linked && LIBSSH2_SFTP_S_ISREG(linked->permissions)) return EntryOf(key, *linked);
    return Entry{key, -1, 0, "a link that does not lead to a file"};
  }

  // Many servers refuse some of these, and the bytes matter more.
  Status Apply(Session& session, const std::string& key, const Attributes& attributes) {
    const auto set = [&](Facts facts, std::string_view what) {
      if (libssh2_sftp_setstat(session.sftp(), PathOf(key).c_str(), &facts) == 0) return Status::OK();
      Status error = session.Error();
      if (!session.usable()) return error;
      context_.Note(fmt::format("the SFTP server did not let {} be kept", what));
      return Status::OK();
    };
    if (const auto& permissions = attributes.permissions) {
      const auto owner = http::ParseInteger(permissions->owner);
      const auto group = http::ParseInteger(permissions->group);
      if (owner && group) {
        ARROW_RETURN_NOT_OK(set({.flags = LIBSSH2_SFTP_ATTR_UIDGID,
                                 .uid = static_cast<unsigned long>(*owner),
                                 .gid = static_cast<unsigned long>(*group)},
                                "owners"));
      }
      if (permissions->mode) {
        ARROW_RETURN_NOT_OK(set({.flags = LIBSSH2_SFTP_ATTR_PERMISSIONS, .permissions = *permissions->mode}, "modes"));
      }
      if (!permissions->acl.empty()) context_.Note("SFTP has no access lists, so they are not kept");
    }
    if (!attributes.modified_ns) return Status::OK();
    const auto seconds = static_cast<unsigned long>(std::max<int64_t>(*attributes.modified_ns / kSecond, 0));
    return set({.flags = LIBSSH2_SFTP_ATTR_ACMODTIME, .atime = seconds, .mtime = seconds}, "times");
  }

  Result<std::unique_ptr<Session>> Borrow(bool despite_stop) {
    if (context_.stop_token().stop_requested()) {
      Login brief = login_;
      brief.timeout_seconds = 3;
      return despite_stop ? Session::Open(brief, {}) : Stopped();
    }
    std::unique_lock lock(mutex_);
    if (!returned_.wait(lock, context_.stop_token(), [&] { return !idle_.empty() || signing_in_ < kMostSigningIn; })) {
      lock.unlock();
      return Borrow(despite_stop);
    }
    if (!idle_.empty()) {
      std::unique_ptr<Session> session = std::move(idle_.back());
      idle_.pop_back();
      return session;
    }
    ++signing_in_;
    lock.unlock();
    auto session = Session::Open(login_, context_.stop_token());
    lock.lock();
    --signing_in_;
    returned_.notify_all();
    return session;
  }

  Status Call(std::string_view action, const std::string& key, const std::function<Status(Session&)>& call,
              bool despite_stop = false) {
    std::unique_ptr<Session> session;
    Status status = Borrow(despite_stop).Value(&session);
    if (status.ok()) status = call(*session);
    const std::scoped_lock lock(mutex_);
    // When one connection is lost, those that waited are probably lost too.
    if (FaultOf(status) == Fault::kTransient) idle_.clear();
    if (session && session->usable()) idle_.push_back(std::move(session));
    returned_.notify_one();
    return status.ok() ? status : At(fmt::format("cannot {} {}", action, UrlOf(key)), status);
  }

  Login login_;
  RunContext& context_;
  std::atomic<int64_t> serial_ = 0;
  std::mutex mutex_;
  std::condition_variable_any returned_;
  std::vector<std::unique_ptr<Session>> idle_;
  int signing_in_ = 0;
};

}  // namespace

Result<Place> OpenPlace(const Location& location, RunContext& context) {
  ARROW_RETURN_NOT_OK(
      http::CheckSettings(location, {"user", "password", "key_file", "key_passphrase", "known_hosts", "host_key"}));
  ARROW_ASSIGN_OR_RAISE(const http::Address address, http::AddressOf(location));
  const auto setting = [&](const std::string& name, const char* variable, const std::string& usual = "") {
    std::string value = http::SettingOr(location, name, {variable});
    return value.empty() ? usual : value;
  };
  const passwd* own = ::getpwuid(::geteuid());
  const Login login{
      .host = address.host.starts_with('[') ? address.host.substr(1, address.host.size() - 2) : address.host,
      .port = address.port.value_or(22),
      .user =
          address.user.empty() ? location.setting("user").value_or(own != nullptr ? own->pw_name : "") : address.user,
      .password = address.password.empty() ? setting("password", "TOWLINE_SSH_PASSWORD") : address.password,
      .key_file = setting("key_file", "TOWLINE_SSH_KEY"),
      .key_passphrase = setting("key_passphrase", "TOWLINE_SSH_KEY_PASSPHRASE"),
      .known_hosts =
          setting("known_hosts", "TOWLINE_SSH_KNOWN_HOSTS", http::FirstVariable({"HOME"}) + "/.ssh/known_hosts"),
      .host_key = location.setting("host_key").value_or(""),
      .timeout_seconds = static_cast<int>(
          std::clamp<int64_t>(http::ParseInteger(setting("timeout", "TOWLINE_SSH_TIMEOUT")).value_or(60), 1, 86400))};
  return Place{Steadied(std::make_shared<SftpStore>(login, context), context),
               address.rest.empty() ? "/~/" : Tidied(address.rest)};
}

}  // namespace towline::sftp
