#include "stores/s3/object_store.h"

#include "stores/http/content.h"
#include "stores/http/text.h"
#include "stores/object_metadata.h"
#include "stores/s3/listing.h"
#include "stores/s3/writing.h"

namespace towline::s3 {
namespace {

class ObjectStore final : public Store {
 public:
  ObjectStore(ServiceOptions options, RunContext& context) : service_(std::move(options), context) {}

  StoreTraits traits() const override {
    return {.deep_listing = true,
            .useful_requests = 32,
            .least_part_bytes = kLeastPartBytes,
            .most_part_bytes = kMostPartBytes,
            .most_parts = kMostParts};
  }

  std::string UrlOf(std::string_view key) const override { return service_.UrlOf(key); }

  Result<ListPage> List(const std::string& prefix, bool deep, const std::string& page) override {
    return ListKeys(service_, prefix, deep, page);
  }

  Result<std::optional<Entry>> Stat(const std::string& key) override {
    if (!key.empty() && !IsPlainLabel(BucketOf(key), "._")) return std::nullopt;  // A glob over buckets.
    if (key.empty() || key.ends_with('/')) return StatFolder(service_, key);
    if (!key.contains('/')) return std::nullopt;
    ARROW_ASSIGN_OR_RAISE(const std::optional<Reply> reply, Head(key));
    if (!reply) return std::nullopt;
    // Google may leave out the length of what is stored compressed.
    std::optional<int64_t> bytes = http::ParseInteger(reply->header("x-goog-stored-content-length"));
    if (!bytes) bytes = http::ParseInteger(reply->header("content-length"));
    if (!bytes || *bytes < 0) return Failure("the server gives no size for {}; check the endpoint", UrlOf(key));
    return Entry{.key = key,
                 .bytes = *bytes,
                 .modified_ns = http::ParseHttpTime(reply->header("last-modified")).value_or(0),
                 .version = std::string(reply->header("etag"))};
  }

  Status Read(const Entry& entry, int64_t offset, std::span<char> out, Attributes* attributes) override {
    if (out.empty() && entry.bytes > 0)
      return attributes ? ReadAttributes(entry, false).Value(attributes) : Status::OK();
    Call call = Reading(entry.key, "GET");
    call.request.into = out;
    if (!entry.version.empty()) call.request.headers.emplace_back("if-match", entry.version);
    const bool whole = std::ssize(out) == entry.bytes;
    if (!whole) call.request.headers.push_back(http::RangeHeader(offset, std::ssize(out)));
    ARROW_ASSIGN_OR_RAISE(const Reply reply, service_.Send(call));
    if (reply.status == 404 || reply.status == 412 || reply.status == 416) return Changed(service_, entry);
    ARROW_RETURN_NOT_OK(reply.error);
    if (!whole) {
      const std::optional<http::ContentRange> range = http::ContentRangeOf(reply);
      if (!range || range->offset != offset)
        return Failure("{}: the server sent another range", service_.PlaceOf(call));
      if (range->total != entry.bytes) return Changed(service_, entry);
    }
    if (reply.overflowed || reply.filled != out.size()) return Changed(service_, entry);
    if (attributes != nullptr) *attributes = AttributesOf(reply, entry, /*with_permissions=*/false);
    return Status::OK();
  }

  Result<Attributes> ReadAttributes(const Entry& entry, bool with_permissions) override {
    if (ObjectOf(entry.key).empty()) return Attributes{};
    ARROW_ASSIGN_OR_RAISE(const std::optional<Reply> reply, Head(entry.key));
    if (reply) return AttributesOf(*reply, entry, with_permissions);
    if (entry.is_folder()) return Attributes{};
    return Changed(service_, entry);
  }

  Status Put(const std::string& key, std::string_view bytes, const Attributes& attributes,
             IfExists if_exists) override {
    ARROW_ASSIGN_OR_RAISE(NewObject object, DescribeObject(service_, key, attributes, if_exists));
    return PutObject(service_, std::move(object), bytes);
  }

  Result<std::unique_ptr<Upload>> BeginUpload(const std::string& key, const Attributes& attributes,
                                              IfExists if_exists) override {
    ARROW_ASSIGN_OR_RAISE(NewObject object, DescribeObject(service_, key, attributes, if_exists));
    return NewUpload(service_, std::move(object), [this](Store& from) { return IsSameAccount(from); });
  }

  Result<bool> CopyFrom(Store& from, const Entry& entry, const std::string& key, const Attributes& attributes,
                        IfExists if_exists) override {
    if (!IsSameAccount(from)) return false;
    ARROW_ASSIGN_OR_RAISE(NewObject object, DescribeObject(service_, key, attributes, if_exists));
    return CopyObject(service_, std::move(object), entry);
  }

  Status MakeFolder(const std::string& key, const Attributes& attributes) override {
    if (!ObjectOf(key).empty()) return Put(key, "", attributes, IfExists::kReplace);
    // Most accounts may use their buckets and not make any.
    ARROW_ASSIGN_OR_RAISE(const std::optional<Entry> found, StatFolder(service_, key));
    return found ? Status::OK() : MakeBucket(service_, key);
  }

  Status Delete(std::span<const std::string> keys) override { return DeleteObjects(service_, keys); }

 private:
  bool IsSameAccount(Store& other) const {
    const auto* store = dynamic_cast<const ObjectStore*>(&other.innermost());
    return store != nullptr && service_.IsSameAccount(store->service_);
  }

  Call Reading(const std::string& key, const char* method) const {
    Call call{.action = "read", .key = key, .request = {.method = method}};
    // Else Google unpacks an object that is stored with "Content-Encoding: gzip".
    if (service_.dialect().google) call.request.headers = {{"accept-encoding", "gzip"}};
    return call;
  }

  Result<std::optional<Reply>> Head(const std::string& key) {
    ARROW_ASSIGN_OR_RAISE(Reply reply, service_.Send(Reading(key, "HEAD")));
    if (reply.status == 400 || reply.status == 403) {
      // The answer to a HEAD has no body to give the reason, or the region to use.
      Call probe = Reading(key, "GET");
      probe.request.into = std::span<char>();
      ARROW_RETURN_NOT_OK(service_.Send(probe).Value(&reply));
    }
    if (reply.status == 404) return std::nullopt;
    ARROW_RETURN_NOT_OK(reply.error);
    return reply;
  }

  Attributes AttributesOf(const Reply& reply, const Entry& entry, bool with_permissions) const {
    Attributes attributes = http::AttributesOf(reply);
    if (entry.modified_ns != 0) attributes.modified_ns = entry.modified_ns;
    const std::string prefix = service_.dialect().Header("meta-");
    ObjectMetadata stored;
    for (const auto& [name, value] : reply.headers) {
      if (name.starts_with(prefix)) stored[name.substr(prefix.size())] = value;
    }
    ApplyObjectMetadata(stored, with_permissions, attributes);
    if (!reply.header("x-amz-missing-meta").empty()) {
      service_.context().Note(
          fmt::format("{} holds metadata that it cannot send, which was not copied", UrlOf(BucketOf(entry.key))));
    }
    return attributes;
  }

  Service service_;
};

}  // namespace

std::shared_ptr<Store> MakeObjectStore(ServiceOptions options, RunContext& context) {
  return std::make_shared<ObjectStore>(std::move(options), context);
}

}  // namespace towline::s3
