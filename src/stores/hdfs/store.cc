#include <arrow/buffer.h>
#include <fmt/ranges.h>

#include <atomic>
#include <filesystem>
#include <map>
#include <mutex>

#include "stores/hdfs/hdfs.h"
#include "stores/hdfs/service.h"
#include "stores/local/output.h"
#include "stores/steadied.h"

namespace towline::hdfs {
namespace {

using nlohmann::json;

constexpr int64_t kMillisecond = 1'000'000;

Entry EntryOf(const std::string& name, const json& status) {
  const int64_t modified_ns = status.at("modificationTime").get<int64_t>() * kMillisecond;
  if (status.at("type") == "DIRECTORY") return {name.ends_with('/') ? name : name + '/', 0, modified_ns};
  return {name, status.at("type") == "FILE" ? status.at("length").get<int64_t>() : -1, modified_ns};
}

class HdfsStore final : public Store {
 public:
  HdfsStore(Service service, RunContext& context) : service_(std::move(service)), context_(context) {}

  StoreTraits traits() const override { return {.real_folders = true}; }
  std::string UrlOf(std::string_view key) const override { return service_.UrlOf(key); }

  Result<ListPage> List(const std::string& prefix, bool /*deep*/, const std::string& page) override {
    const std::string folder = prefix.substr(0, prefix.rfind('/') + 1);
    ARROW_ASSIGN_OR_RAISE(const json answer,
                          service_.Send({"GET", folder, "LISTSTATUS_BATCH", {{"startAfter", page}}}));
    ListPage listed;
    if (answer.is_null() && page.empty()) return listed;
    if (!answer.contains("DirectoryListing")) return Failure("{} was removed while it was listed", UrlOf(folder));
    const json& listing = answer["DirectoryListing"];
    for (const json& status : listing.at("partialListing").at("FileStatuses").at("FileStatus")) {
      listed.next_page = status.at("pathSuffix");
      const std::string key = folder + listed.next_page;
      if (key != folder && key.starts_with(prefix)) listed.entries.push_back(EntryOf(key, status));
    }
    if (listing.at("remainingEntries") == 0) listed.next_page.clear();
    return listed;
  }

  Result<std::optional<Entry>> Stat(const std::string& key) override {
    ARROW_ASSIGN_OR_RAISE(const json status, StatusOf(key));
    if (status.is_null() || (status.at("type") == "DIRECTORY") != key.ends_with('/')) return std::nullopt;
    return EntryOf(key, status);
  }

  Status Read(const Entry& entry, int64_t offset, std::span<char> out, Attributes* attributes) override {
    if (attributes != nullptr) *attributes = {.modified_ns = entry.modified_ns};
    if (out.empty()) return Status::OK();
    const Result<json> read =
        service_.Send({"GET",
                       entry.key,
                       "OPEN",
                       {{"offset", std::to_string(offset)}, {"length", std::to_string(out.size())}},
                       {},
                       out});
    ARROW_ASSIGN_OR_RAISE(const std::optional<Entry> now, Stat(entry.key));
    const bool same = now && now->bytes == entry.bytes && now->modified_ns == entry.modified_ns;
    if (same && (!read.ok() || !read->is_null())) return read.status();
    return Failure("{} changed while it was being read; copy it when it is complete", UrlOf(entry.key));
  }

  Result<Attributes> ReadAttributes(const Entry& entry, bool with_permissions) override {
    Attributes attributes{.modified_ns = entry.modified_ns};
    if (!with_permissions) return attributes;
    ARROW_ASSIGN_OR_RAISE(const json status, StatusOf(entry.key));
    if (status.is_null()) return Failure("{} was removed while it was being read", UrlOf(entry.key));
    attributes.permissions = {std::stoul(status.at("permission").get<std::string>(), nullptr, 8), status.at("owner"),
                              status.at("group")};
    if (status.value("aclBit", false)) {
      ARROW_ASSIGN_OR_RAISE(const json list, service_.Send({"GET", entry.key, "GETACLSTATUS"}));
      const std::vector<std::string> entries = list.at("AclStatus").at("entries");
      attributes.permissions->acl = fmt::to_string(fmt::join(entries, ","));
    }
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
    return std::make_unique<NewFile>(*this, key, attributes, if_exists);
  }

  Status MakeFolder(const std::string& key, const Attributes& attributes) override {
    ARROW_RETURN_NOT_OK(service_.Send({"PUT", key, "MKDIRS"}));
    return Apply(key, attributes);
  }

  Status Delete(std::span<const std::string> keys) override {
    for (const std::string& key : keys) {
      const Status deleted =
          service_.Send({.method = "DELETE", .key = key, .operation = "DELETE", .despite_stop = true}).status();
      if (deleted.ok()) continue;
      const Result<ListPage> held = key.ends_with('/') ? List(key, false, "") : ListPage{};
      if (!held.ok() || held->entries.empty()) return deleted;
    }
    return Status::OK();
  }

 private:
  // Written under a hidden name beside its own. HDFS can only append, and joining parts would leave it with blocks of
  // their small size, so a part that comes early waits on the local disk.
  class NewFile final : public Upload {
   public:
    NewFile(HdfsStore& store, std::string key, Attributes attributes, IfExists if_exists)
        : store_(store),
          key_(std::move(key)),
          unfinished_key_(UnfinishedKey(key_, store.context_, store.serial_++)),
          attributes_(std::move(attributes)),
          if_exists_(if_exists) {}

    ~NewFile() override {
      if (begun_ && !published_) std::ignore = RetryCleanup([this] { return store_.Delete({{unfinished_key_}}); });
    }

    Status PutPart(int64_t /*number*/, int64_t offset, std::string_view bytes) override {
      const std::scoped_lock lock(mutex_);
      if (offset > written_) return Hold(offset, bytes);
      ARROW_RETURN_NOT_OK(Append(offset, bytes));
      while (!early_.empty() && early_.begin()->first <= written_) {
        EarlyPart& part = early_.begin()->second;
        if (!part.taken) ARROW_RETURN_NOT_OK(scratch_->Take(part.position, part.bytes).Value(&part.taken));
        ARROW_RETURN_NOT_OK(Append(early_.begin()->first, std::string_view(*part.taken)));
        early_.erase(early_.begin());
      }
      return Status::OK();
    }

    Status Complete(int64_t /*parts*/) override {
      if (!begun_) ARROW_RETURN_NOT_OK(Append(0, ""));
      ARROW_ASSIGN_OR_RAISE(const std::optional<Entry> hidden, store_.Stat(unfinished_key_));
      // After a lost answer, the hidden file is gone if it was renamed.
      published_ = renaming_ && !hidden;
      if (published_) return Status::OK();
      if (!hidden || hidden->bytes != written_ || !early_.empty()) {
        return Failure("{} did not arrive whole", store_.UrlOf(key_));
      }
      ARROW_RETURN_NOT_OK(store_.Apply(unfinished_key_, attributes_));
      renaming_ = true;
      // Without an option, a file would be moved into a folder of that name.
      const char* option = if_exists_ == IfExists::kReplace ? "OVERWRITE" : "NONE";
      const Result<json> renamed =
          store_.service_.Send({"PUT", unfinished_key_, "RENAME", {{"destination", key_}, {"renameoptions", option}}});
      if (FaultOf(renamed.status()) == Fault::kExists) {
        return MakeError(Fault::kExists, fmt::format("{} exists already", store_.UrlOf(key_)));
      }
      ARROW_RETURN_NOT_OK(renamed);
      published_ = !renamed->is_null();
      return published_ ? Status::OK() : Failure("the folder of {} was removed", store_.UrlOf(key_));
    }

   private:
    struct EarlyPart {
      int64_t position = 0;
      int64_t bytes = 0;
      std::shared_ptr<arrow::Buffer> taken;
    };

    Status Hold(int64_t offset, std::string_view bytes) {
      std::error_code ignored;
      if (!scratch_) {
        ARROW_ASSIGN_OR_RAISE(scratch_, local::ScratchFile::Create(std::filesystem::temp_directory_path(ignored)));
      }
      ARROW_ASSIGN_OR_RAISE(const int64_t position, scratch_->Append(arrow::Buffer(bytes)));
      early_[offset] = {position, std::ssize(bytes)};
      return Status::OK();
    }

    // An append that failed may have stored some of its bytes.
    Status Append(int64_t offset, std::string_view bytes) {
      const int64_t end = offset + std::ssize(bytes);
      if (in_doubt_ && written_ > 0) {
        ARROW_ASSIGN_OR_RAISE(const std::optional<Entry> hidden, store_.Stat(unfinished_key_));
        if (!hidden || hidden->bytes < written_) return Failure("{} did not arrive whole", store_.UrlOf(key_));
        written_ = hidden->bytes;
      }
      in_doubt_ = false;
      if (end <= written_ && written_ > 0) return Status::OK();
      Call call{"POST", unfinished_key_, "APPEND", {}, bytes.substr(written_ - offset)};
      if (written_ == 0) call = {"PUT", unfinished_key_, "CREATE", {{"overwrite", "true"}}, bytes};
      if (written_ == 0 && attributes_.permissions) call.parameters.emplace_back("permission", "600");
      begun_ = in_doubt_ = true;
      ARROW_RETURN_NOT_OK(store_.service_.Send(call));
      in_doubt_ = false;
      written_ = end;
      return Status::OK();
    }

    HdfsStore& store_;
    std::string key_;
    std::string unfinished_key_;
    Attributes attributes_;
    IfExists if_exists_;
    std::mutex mutex_;
    int64_t written_ = 0;
    std::map<int64_t, EarlyPart> early_;  // By offset.
    std::optional<local::ScratchFile> scratch_;
    bool begun_ = false;
    bool in_doubt_ = false;
    bool renaming_ = false;
    bool published_ = false;
  };

  Result<json> StatusOf(const std::string& key) const {
    ARROW_ASSIGN_OR_RAISE(json answer, service_.Send({"GET", key, "GETFILESTATUS"}));
    if (answer.is_null() || answer.contains("FileStatus")) return answer.is_null() ? answer : answer["FileStatus"];
    return Failure("cannot read {}: the server does not speak WebHDFS", UrlOf(key));
  }

  Status Apply(const std::string& key, const Attributes& attributes) const {
    if (attributes.modified_ns) {
      const std::string time = std::to_string(std::max<int64_t>(*attributes.modified_ns / kMillisecond, 0));
      ARROW_RETURN_NOT_OK(service_.Send({"PUT", key, "SETTIMES", {{"modificationtime", time}}}));
    }
    if (!attributes.permissions) return Status::OK();
    const Attributes::Permissions& kept = *attributes.permissions;
    const auto set = [&](const char* operation, http::Headers parameters, std::string_view what) {
      Status status = service_.Send({"PUT", key, operation, std::move(parameters)}).status();
      if (status.ok() || FaultOf(status) != Fault::kFatal) return status;
      context_.Note(fmt::format("HDFS did not let {} be kept", what));
      return Status::OK();
    };
    if (!kept.acl.empty()) ARROW_RETURN_NOT_OK(set("MODIFYACLENTRIES", {{"aclspec", kept.acl}}, "access lists"));
    if (kept.mode) {
      ARROW_RETURN_NOT_OK(set("SETPERMISSION", {{"permission", fmt::format("{:o}", *kept.mode & 01777)}}, "modes"));
    }
    return kept.owner.empty() ? Status::OK()
                              : set("SETOWNER", {{"owner", kept.owner}, {"group", kept.group}}, "owners");
  }

  Service service_;
  RunContext& context_;
  std::atomic<int64_t> serial_ = 0;
};

}  // namespace

Result<Place> OpenPlace(const Location& location, RunContext& context) {
  ARROW_ASSIGN_OR_RAISE(const Service service, Service::Open(location, context));
  return Place{Steadied(std::make_shared<HdfsStore>(service, context), context), service.key()};
}

}  // namespace towline::hdfs
