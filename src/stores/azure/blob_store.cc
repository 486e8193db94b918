#include <arrow/util/base64.h>
#include <arrow/util/string.h>

#include <algorithm>
#include <atomic>
#include <azure/storage/blobs/blob_container_client.hpp>

#include "stores/account_listing.h"
#include "stores/azure/account.h"
#include "stores/azure/azure.h"
#include "stores/object_metadata.h"
#include "stores/steadied.h"

namespace towline::azure {
namespace {

using Azure::Core::Context;
using Azure::Storage::Metadata;
using blobs::Models::BlobHttpHeaders;

constexpr int64_t kMostSyncCopyBytes = 256 << 20;
constexpr size_t kMostNameLetters = 1024;

// How Data Lake shows a folder to the Blob API, and how AzCopy and Hadoop mark one in a flat account.
constexpr const char* kFolderMark = "hdi_isfolder";

constexpr std::array kHeaders = {
    std::pair{"content-type", &BlobHttpHeaders::ContentType},
    std::pair{"content-encoding", &BlobHttpHeaders::ContentEncoding},
    std::pair{"content-language", &BlobHttpHeaders::ContentLanguage},
    std::pair{"content-disposition", &BlobHttpHeaders::ContentDisposition},
    std::pair{"cache-control", &BlobHttpHeaders::CacheControl},
};

bool MarksFolder(const Metadata& metadata) {
  const auto mark = metadata.find(kFolderMark);
  return mark != metadata.end() && arrow::internal::AsciiEqualsCaseInsensitive(mark->second, "true");
}

std::string MarkerOf(const std::string& key) { return key.ends_with('/') ? key.substr(0, key.size() - 1) : key; }

// A listing gives the tag bare, and a header in quotes.
template <typename Details>
Entry EntryOf(std::string key, int64_t bytes, const Details& details) {
  std::string version = details.ETag.HasValue() ? details.ETag.ToString() : "";
  if (!version.empty() && !version.starts_with('"')) version = '"' + version + '"';
  const auto modified = static_cast<std::chrono::system_clock::time_point>(details.LastModified);
  return {std::move(key), bytes, std::chrono::nanoseconds(modified.time_since_epoch()).count(), std::move(version)};
}

template <typename Details>
Attributes AttributesOf(const Entry& entry, const Details& details, bool with_permissions) {
  Attributes attributes{.modified_ns = entry.modified_ns};
  for (const auto& [name, field] : kHeaders) {
    if (!(details.HttpHeaders.*field).empty()) attributes.headers[name] = details.HttpHeaders.*field;
  }
  ObjectMetadata stored(details.Metadata.begin(), details.Metadata.end());
  stored.erase(kFolderMark);
  ApplyObjectMetadata(stored, with_permissions, attributes);
  return attributes;
}

template <typename Options>
Options WriteOptions(const Attributes& attributes, IfExists if_exists) {
  Options options;
  const ObjectMetadata stored = ToObjectMetadata(attributes, {.identifier_names = true, .iso_time = true});
  options.Metadata.insert(stored.begin(), stored.end());
  if (if_exists == IfExists::kFail) options.AccessConditions.IfNoneMatch = Azure::ETag::Any();
  if constexpr (requires { options.HttpHeaders; }) {
    for (const auto& [name, field] : kHeaders) {
      if (attributes.headers.contains(name)) options.HttpHeaders.*field = attributes.headers.at(name);
    }
  }
  return options;
}

Azure::Core::IO::MemoryBodyStream BodyOf(std::string_view bytes) {
  return Azure::Core::IO::MemoryBodyStream(reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
}

class BlobStore final : public Store {
 public:
  BlobStore(std::unique_ptr<Account> account, RunContext& context) : account_(std::move(account)), context_(context) {}

  StoreTraits traits() const override {
    return {.deep_listing = true, .useful_requests = 32, .most_part_bytes = int64_t{4000} << 20, .most_parts = 50'000};
  }

  std::string UrlOf(std::string_view key) const override { return account_->UrlOf(key); }

  Result<ListPage> List(const std::string& prefix, bool deep, const std::string& page) override {
    return prefix.contains('/') ? ListBlobs(prefix, deep, page, nullptr) : ListAccount(prefix, deep, page);
  }

  Result<std::optional<Entry>> Stat(const std::string& key) override {
    if (key.empty()) return Entry{};
    if (!key.contains('/')) return std::nullopt;
    const bool folder = key.ends_with('/');
    if (!BlobName(key).empty()) {
      ARROW_ASSIGN_OR_RAISE(const auto blob, PropertiesOf(key));
      if (blob && MarksFolder(blob->Metadata) == folder) return EntryOf(key, blob->BlobSize, *blob);
    }
    if (!folder) return std::nullopt;
    ARROW_ASSIGN_OR_RAISE(const bool exists, HoldsBlobs(key));
    return exists ? std::optional(Entry{.key = key}) : std::nullopt;
  }

  Status Read(const Entry& entry, int64_t offset, std::span<char> out, Attributes* attributes) override {
    if (out.empty()) return attributes != nullptr ? ReadAttributes(entry, false).Value(attributes) : Status::OK();
    blobs::DownloadBlobOptions options;
    options.Range = Azure::Core::Http::HttpRange{offset, std::ssize(out)};
    if (!entry.version.empty()) options.AccessConditions.IfMatch = Azure::ETag(entry.version);
    Exchange exchange{.into = out};
    Status status = account_->Call("read", entry.key, exchange, [&](const Context& context) {
      const auto download = account_->BlobOf(entry.key).Download(options, context);
      if (attributes != nullptr) *attributes = AttributesOf(entry, download.Value.Details, false);
    });
    const bool other_size = status.ok() && (exchange.answer.filled != out.size() || exchange.answer.overflowed);
    if (!other_size && exchange.answer.status != 412) return status;
    return Failure("{} changed while it was being read; copy it when it is complete", UrlOf(entry.key));
  }

  Result<Attributes> ReadAttributes(const Entry& entry, bool with_permissions) override {
    if (BlobName(entry.key).empty()) return Attributes{};
    ARROW_ASSIGN_OR_RAISE(const auto blob, PropertiesOf(entry.key, with_permissions));
    if (blob) return AttributesOf(entry, *blob, with_permissions);
    if (entry.is_folder()) return Attributes{};
    return Failure("{} was removed while it was being read", UrlOf(entry.key));
  }

  Status Put(const std::string& key, std::string_view bytes, const Attributes& attributes,
             IfExists if_exists) override {
    ARROW_RETURN_NOT_OK(CheckName(key));
    return PutBlob(key, bytes, WriteOptions<blobs::UploadBlockBlobOptions>(attributes, if_exists));
  }

  Result<std::unique_ptr<Upload>> BeginUpload(const std::string& key, const Attributes& attributes,
                                              IfExists if_exists) override {
    ARROW_RETURN_NOT_OK(CheckName(key));
    return std::make_unique<BlockUpload>(*this, key,
                                         WriteOptions<blobs::CommitBlockListOptions>(attributes, if_exists));
  }

  // The service takes the headers from the original.
  Result<bool> CopyFrom(Store& from, const Entry& entry, const std::string& key, const Attributes& attributes,
                        IfExists if_exists) override {
    ARROW_RETURN_NOT_OK(CheckName(key));
    if (entry.bytes > kMostSyncCopyBytes) return false;
    auto options = WriteOptions<blobs::CopyBlobFromUriOptions>(attributes, if_exists);
    return CopyInService(from, entry, key, copies_blobs_, options, [&](const std::string& url, const Context& context) {
      account_->BlobOf(key).CopyFromUri(url, options, context);
    });
  }

  Status MakeFolder(const std::string& key, const Attributes& attributes) override {
    if (key.empty()) return Status::OK();
    if (BlobName(key).empty()) return MakeContainer(key);
    ARROW_RETURN_NOT_OK(CheckName(MarkerOf(key)));
    auto options = WriteOptions<blobs::UploadBlockBlobOptions>(attributes, IfExists::kFail);
    options.Metadata[kFolderMark] = "true";
    Status made = PutBlob(MarkerOf(key), "", options);
    if (FaultOf(made) != Fault::kExists) return made;
    // A flat account can hold a file of the same name, which must stay as it is.
    ARROW_ASSIGN_OR_RAISE(const auto blob, PropertiesOf(key));
    if (!blob || !MarksFolder(blob->Metadata)) return Failure("{} is a file, not a folder", UrlOf(MarkerOf(key)));
    Exchange exchange;
    return account_->Call("write", key, exchange, [&](const Context& context) {
      account_->BlobOf(MarkerOf(key)).SetMetadata(options.Metadata, {}, context);
    });
  }

  Status Delete(std::span<const std::string> keys) override {
    for (const std::string& key : keys) {
      if (BlobName(key).empty()) continue;
      std::string name = key;
      if (key.ends_with('/')) {
        ARROW_ASSIGN_OR_RAISE(const auto blob, PropertiesOf(key));
        if (blob && MarksFolder(blob->Metadata)) name = MarkerOf(key);
      }
      Exchange exchange{.despite_stop = context_.stop_token().stop_requested()};
      const Status status = account_->Call("delete", key, exchange,
                                           [&](const Context& context) { account_->BlobOf(name).Delete({}, context); });
      if (!exchange.missing()) ARROW_RETURN_NOT_OK(status);
    }
    return Status::OK();
  }

 private:
  // The service has no call that drops uncommitted blocks; it does so itself after a week.
  class BlockUpload final : public Upload {
   public:
    BlockUpload(BlobStore& store, std::string key, blobs::CommitBlockListOptions options)
        : store_(store), key_(std::move(key)), blob_(store.account_->BlobOf(key_)), options_(std::move(options)) {}

    Status PutPart(int64_t number, int64_t /*offset*/, std::string_view bytes) override {
      Exchange exchange{.body = bytes};
      return store_.account_->Call("write", key_, exchange, [&](const Context& context) {
        auto body = BodyOf(bytes);
        blob_.StageBlock(BlockId(number), body, {}, context);
      });
    }

    Result<bool> CopyPart(int64_t number, int64_t offset, int64_t bytes, Store& from, const Entry& entry) override {
      blobs::StageBlockFromUriOptions options;
      options.SourceRange = Azure::Core::Http::HttpRange{offset, bytes};
      return store_.CopyInService(from, entry, key_, store_.copies_blocks_, options,
                                  [&](const std::string& url, const Context& context) {
                                    blob_.StageBlockFromUri(BlockId(number), url, options, context);
                                  });
    }

    Status Complete(int64_t parts) override {
      std::vector<std::string> ids;
      ids.reserve(parts);
      for (int64_t number = 0; number < parts; ++number) ids.push_back(BlockId(number));
      Exchange exchange{.slow_answer = true};
      return store_.account_->Call("publish", key_, exchange,
                                   [&](const Context& context) { blob_.CommitBlockList(ids, options_, context); });
    }

   private:
    // All of a blob's ids must be equally long, and another run's must not be taken for ours.
    std::string BlockId(int64_t number) const {
      return arrow::util::base64_encode(fmt::format("{}{:06}", store_.context_.run_id(), number));
    }

    BlobStore& store_;
    std::string key_;
    blobs::BlockBlobClient blob_;
    blobs::CommitBlockListOptions options_;
  };

  // The service would change these names without a word.
  Status CheckName(const std::string& key) const {
    const std::string name = BlobName(key);
    const auto starts_letter = [](unsigned char c) { return (c & 0xC0U) != 0x80U; };
    if (name.empty()) return BadUsage("{} names no blob within a container", UrlOf(key));
    const std::string steps = "/" + name + "/";
    if (!name.contains('\\') && !name.ends_with('.') && !steps.contains("/./") && !steps.contains("/../") &&
        std::cmp_less_equal(std::ranges::count_if(name, starts_letter), kMostNameLetters)) {
      return Status::OK();
    }
    return Failure(
        "Azure cannot hold the name {}: it is too long, ends in a dot, or has a backslash or a folder of dots",
        Excerpt(name));
  }

  // For a folder, those of the blob that would mark it.
  Result<std::optional<blobs::Models::BlobProperties>> PropertiesOf(const std::string& key,
                                                                    bool with_permissions = false) const {
    std::optional<blobs::Models::BlobProperties> properties;
    Exchange exchange{.despite_stop = context_.stop_token().stop_requested()};
    const Status status = account_->Call("read", key, exchange, [&](const Context& context) {
      properties = account_->BlobOf(MarkerOf(key)).GetProperties({}, context).Value;
    });
    if (exchange.answer.status != 404) ARROW_RETURN_NOT_OK(status);
    if (with_permissions && !exchange.answer.header("x-ms-owner").empty()) {
      context_.Note("Data Lake's own owners and access lists are not copied");
    }
    return properties;
  }

  Status PutBlob(const std::string& key, std::string_view bytes, const blobs::UploadBlockBlobOptions& options) const {
    Exchange exchange{.body = bytes};
    return account_->Call("write", key, exchange, [&](const Context& context) {
      auto body = BodyOf(bytes);
      account_->BlobOf(key).Upload(body, options, context);
    });
  }

  // Looks first, since credentials for one container may not create any.
  Status MakeContainer(const std::string& key) {
    ARROW_ASSIGN_OR_RAISE(const bool exists, HoldsBlobs(key));
    if (exists) return Status::OK();
    Exchange exchange;
    return account_->Call("create", key, exchange,
                          [&](const Context& context) { account_->ContainerOf(key).CreateIfNotExists({}, context); });
  }

  // Once the service has declined, the rest goes through this machine without asking again.
  template <typename Options>
  Result<bool> CopyInService(Store& from, const Entry& entry, const std::string& key, std::atomic<bool>& possible,
                             Options& options,
                             const std::function<void(const std::string& url, const Context&)>& copy) const {
    const auto* source = dynamic_cast<const BlobStore*>(&from.innermost());
    if (source == nullptr || !possible) return false;
    ARROW_ASSIGN_OR_RAISE(const auto grant, source->account_->GrantRead(entry.key, *account_));
    if (!grant) return false;
    options.SourceAuthorization = grant->authorization;
    if (!entry.version.empty()) options.SourceAccessConditions.IfMatch = Azure::ETag(entry.version);
    Exchange exchange{.slow_answer = true};
    const Status status =
        account_->Call("copy to", key, exchange, [&](const Context& context) { copy(grant->url, context); });
    if (status.ok()) return true;
    const bool declined =
        exchange.code == "APINotImplemented" || (FaultOf(status) == Fault::kFatal && exchange.answer.status != 0);
    if (!declined) return status;
    possible = false;
    return false;
  }

  // Also true of a container that is empty.
  Result<bool> HoldsBlobs(const std::string& folder) {
    bool container_exists = true;
    ListPage listed;
    do {  // A page can be empty and yet not the last.
      ARROW_ASSIGN_OR_RAISE(listed, ListBlobs(folder, /*deep=*/true, listed.next_page, &container_exists));
    } while (listed.entries.empty() && !listed.next_page.empty());
    return !listed.entries.empty() || (container_exists && BlobName(folder).empty());
  }

  // With `container_exists` it asks for one entry, which may be the prefix's own.
  Result<ListPage> ListBlobs(const std::string& prefix, bool deep, const std::string& page, bool* container_exists) {
    blobs::ListBlobsOptions options;
    options.Include = blobs::Models::ListBlobsIncludeFlags::Metadata;
    if (!BlobName(prefix).empty()) options.Prefix = BlobName(prefix);
    if (!page.empty()) options.ContinuationToken = page;
    if (container_exists != nullptr) options.PageSizeHint = 1;
    const std::string container = ContainerName(prefix) + "/";
    ListPage listed;
    std::vector<blobs::Models::BlobItem> items;
    Exchange exchange;
    const Status status = account_->Call("list", prefix, exchange, [&](const Context& context) {
      const auto take = [&](auto answer) {
        items = std::move(answer.Blobs);
        listed.next_page = answer.NextPageToken.ValueOr("");
        if constexpr (requires { answer.BlobPrefixes; }) {
          for (const std::string& folder : answer.BlobPrefixes) listed.entries.push_back({.key = container + folder});
        }
      };
      const auto client = account_->ContainerOf(prefix);
      deep ? take(client.ListBlobs(options, context)) : take(client.ListBlobsByHierarchy("/", options, context));
    });
    if (container_exists != nullptr) *container_exists = !exchange.missing();
    if (exchange.missing() && page.empty()) return listed;
    ARROW_RETURN_NOT_OK(status);

    const std::vector<Entry> folders = listed.entries;
    for (const auto& item : items) {
      const bool marker = MarksFolder(item.Details.Metadata) && !item.Name.ends_with('/');
      Entry entry = EntryOf(container + item.Name + (marker ? "/" : ""), item.BlobSize, item.Details);
      if (entry.is_folder() && entry.bytes > 0) {
        return Failure("{} is marked as a folder but holds bytes, which a copy would lose",
                       UrlOf(container + item.Name));
      }
      if (entry.is_folder() && entry.key == prefix && container_exists == nullptr) continue;
      // A folder with anything in it comes as a prefix too, perhaps on a later page.
      if (marker && !deep) {
        if (std::ranges::contains(folders, entry.key, &Entry::key)) continue;
        ARROW_ASSIGN_OR_RAISE(const bool later, listed.next_page.empty() ? false : HoldsBlobs(entry.key));
        if (later) continue;
      }
      listed.entries.push_back(std::move(entry));
    }
    return listed;
  }

  Result<ListPage> ListAccount(const std::string& prefix, bool deep, const std::string& page) {
    return ListContainersThenKeys(
        deep, page, [&] { return ListContainers(prefix); },
        [&](const std::string& container, const std::string& token) {
          return ListBlobs(container, deep, token, nullptr);
        });
  }

  Result<std::vector<Entry>> ListContainers(const std::string& prefix) const {
    std::vector<Entry> containers;
    blobs::ListBlobContainersOptions options;
    if (!prefix.empty()) options.Prefix = prefix;
    Exchange exchange;
    ARROW_RETURN_NOT_OK(account_->Call("list the containers of", "", exchange, [&](const Context& context) {
      for (auto page = account_->service().ListBlobContainers(options, context); page.HasPage();
           page.MoveToNextPage(context)) {
        for (const auto& item : page.BlobContainers) containers.push_back(EntryOf(item.Name + "/", 0, item.Details));
      }
    }));
    return containers;
  }

  std::unique_ptr<Account> account_;
  RunContext& context_;
  std::atomic<bool> copies_blobs_ = true;
  std::atomic<bool> copies_blocks_ = true;
};

}  // namespace

Result<Place> OpenPlace(const Location& location, RunContext& context) {
  ARROW_ASSIGN_OR_RAISE(const Settings settings, SettingsOf(location));
  ARROW_ASSIGN_OR_RAISE(auto account, Account::Open(settings, location, context));
  return Place{Steadied(std::make_shared<BlobStore>(std::move(account), context), context), settings.key};
}

}  // namespace towline::azure
