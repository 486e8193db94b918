#include "stores/s3/writing.h"

#include <arrow/util/base64.h>
#include <isa-l/crc.h>
#include <openssl/evp.h>

#include <algorithm>
#include <array>
#include <bit>
#include <sstream>

#include "stores/http/text.h"
#include "stores/object_metadata.h"
#include "stores/steadied.h"

namespace towline::s3 {
namespace {

constexpr size_t kMostDeletes = 1000;

std::string Crc32c(std::string_view bytes) {
  uint32_t crc = ~0U;
  for (size_t count = 0; !bytes.empty(); bytes.remove_prefix(count)) {
    count = std::min<size_t>(bytes.size(), 1U << 30U);
    crc = crc32_iscsi(reinterpret_cast<unsigned char*>(const_cast<char*>(bytes.data())), static_cast<int>(count), crc);
  }
  const auto big_endian = std::bit_cast<std::array<char, 4>>(std::byteswap(~crc));
  return arrow::util::base64_encode({big_endian.data(), big_endian.size()});
}

std::pair<std::string, std::string> Crc32cHeader(const Dialect& dialect, const std::string& crc) {
  if (dialect.google) return {"x-goog-hash", "crc32c=" + crc};
  return {"x-amz-checksum-crc32c", crc};
}

std::pair<std::string, std::string> Md5Header(std::string_view bytes) {
  std::array<char, 16> digest{};
  EVP_Digest(bytes.data(), bytes.size(), reinterpret_cast<unsigned char*>(digest.data()), nullptr, EVP_md5(), nullptr);
  return {"content-md5", arrow::util::base64_encode({digest.data(), digest.size()})};
}

std::string XmlText(const pugi::xml_document& document) {
  std::ostringstream text;
  document.save(text, "", pugi::format_raw);
  return std::move(text).str();
}

http::Headers CopySourceHeaders(const Dialect& dialect, const Entry& source) {
  http::Headers headers{{dialect.Header("copy-source"), "/" + http::Escape(source.key, "/")}};
  if (!source.version.empty()) headers.emplace_back(dialect.Header("copy-source-if-match"), source.version);
  return headers;
}

// A policy or a network boundary can forbid a copy and yet allow the read and the write.
bool IsCopyDeclined(const Reply& reply) { return reply.status == 403 || reply.status == 501; }

Status CheckAbsent(Service& service, const std::string& key) {
  ARROW_ASSIGN_OR_RAISE(const Reply reply,
                        service.Send({.action = "look for", .key = key, .request = {.method = "HEAD"}}));
  if (reply.status == 404) return Status::OK();
  return reply.ok() ? MakeError(Fault::kExists, fmt::format("{} already exists", service.UrlOf(key))) : reply.error;
}

enum class Publishing { kPut, kCopy, kComplete };

// Sends the request that makes an object appear. Under IfExists::kFail, the status 412 is left for the caller.
Result<Reply> Publish(Service& service, Call call, Publishing how, IfExists if_exists) {
  if (if_exists == IfExists::kReplace) return service.Send(call);
  const bool google = service.dialect().google;
  const std::string key(call.key);
  // Google has no precondition on a completion, and Amazon's likes may ignore one on anything but a plain PUT.
  const bool enforced = google ? how != Publishing::kComplete : how == Publishing::kPut || !service.options().endpoint;
  if (!enforced) ARROW_RETURN_NOT_OK(CheckAbsent(service, key));
  if (google && !enforced) return service.Send(call);
  call.request.headers.emplace_back(google ? "x-goog-if-generation-match" : "if-none-match", google ? "0" : "*");
  ARROW_ASSIGN_OR_RAISE(Reply reply, service.Send(call));
  if (reply.status == 412 || reply.code == "PreconditionFailed") {
    reply.error = MakeError(Fault::kExists, fmt::format("{} already exists", service.UrlOf(key)));
  }
  if (reply.status != 501) return reply;
  call.request.headers.pop_back();
  ARROW_RETURN_NOT_OK(CheckAbsent(service, key));
  ARROW_ASSIGN_OR_RAISE(reply, service.Send(call));
  if (reply.error.ok()) {
    service.context().Note(fmt::format("{} has no conditional writes, so each name was looked up before it was written",
                                       service.UrlOf("")));
  }
  return reply;
}

// It begins with its first part, which shows whether the parts will have checksums: copied ones do not.
class MultipartUpload final : public Upload {
 public:
  MultipartUpload(Service& service, NewObject object, std::function<bool(Store&)> is_same_account)
      : service_(service), object_(std::move(object)), is_same_account_(std::move(is_same_account)) {}

  ~MultipartUpload() override {
    if (id_.empty() || completed_) return;
    const Call call{.action = "remove the unfinished upload of",
                    .key = object_.key,
                    .query = {{"uploadId", id_}},
                    .request = {.method = "DELETE", .despite_stop = true}};
    const Status status = RetryCleanup([&] {
      ARROW_ASSIGN_OR_RAISE(const Reply reply, service_.Send(call));
      return reply.status == 404 ? Status::OK() : reply.error;
    });
    if (!status.ok()) service_.context().Note(status.message() + "; its parts are stored until it is aborted");
  }

  Status PutPart(int64_t number, int64_t /*offset*/, std::string_view bytes) override {
    const bool checksums = service_.options().checksums;
    ARROW_ASSIGN_OR_RAISE(Call call, PartCall(number, /*with_crc=*/checksums));
    Part part;
    call.request.body = bytes;
    if (with_crc_) {
      part.crc = Crc32c(bytes);
      call.request.headers = {Crc32cHeader(service_.dialect(), part.crc)};
    } else if (checksums) {
      call.request.headers = {Md5Header(bytes)};
    }
    ARROW_ASSIGN_OR_RAISE(const Reply reply, service_.Expect(call));
    part.etag = reply.header("etag");
    Keep(number, std::move(part));
    return Status::OK();
  }

  Result<bool> CopyPart(int64_t number, int64_t offset, int64_t bytes, Store& from, const Entry& entry) override {
    if (service_.dialect().google || !is_same_account_(from)) return false;
    ARROW_ASSIGN_OR_RAISE(Call call, PartCall(number, /*with_crc=*/false));
    if (with_crc_) return false;
    call.request.slow_answer = true;
    call.request.headers = CopySourceHeaders(service_.dialect(), entry);
    if (bytes != entry.bytes) {
      call.request.headers.emplace_back("x-amz-copy-source-range",
                                        fmt::format("bytes={}-{}", offset, offset + bytes - 1));
    }
    ARROW_ASSIGN_OR_RAISE(const Reply reply, service_.Send(call));
    if (IsCopyDeclined(reply)) return false;
    if (reply.status == 412 || reply.code == "NoSuchKey") return Changed(service_, entry);
    ARROW_RETURN_NOT_OK(reply.error);
    pugi::xml_document document;
    ARROW_ASSIGN_OR_RAISE(const pugi::xml_node result, service_.Parse(call, reply, "CopyPartResult", document));
    Keep(number, {.etag = result.child_value("ETag")});
    return true;
  }

  Status Complete(int64_t parts) override {
    if (completed_) return Status::OK();
    if (parts == 0) return PutObject(service_, object_, "");
    pugi::xml_document document;
    pugi::xml_node list = document.append_child("CompleteMultipartUpload");
    for (int64_t number = 0; number < parts; ++number) {
      const Part& part = parts_[number];
      if (part.etag.empty()) return Failure("part {} of {} was not stored", number + 1, service_.UrlOf(object_.key));
      pugi::xml_node item = list.append_child("Part");
      item.append_child("PartNumber").text() = number + 1;
      item.append_child("ETag").text() = part.etag.c_str();
      if (with_crc_ && !service_.dialect().google) item.append_child("ChecksumCRC32C").text() = part.crc.c_str();
    }
    const std::string body = XmlText(document);
    const Call call{
        .action = "finish writing",
        .key = object_.key,
        .query = {{"uploadId", id_}},
        .request = {
            .method = "POST", .headers = {{"content-type", "application/xml"}}, .body = body, .slow_answer = true}};
    ARROW_ASSIGN_OR_RAISE(const Reply reply, Publish(service_, call, Publishing::kComplete, object_.if_exists));
    ARROW_RETURN_NOT_OK(reply.error);
    ARROW_RETURN_NOT_OK(service_.Parse(call, reply, "CompleteMultipartUploadResult", document));
    completed_ = true;
    return Status::OK();
  }

 private:
  struct Part {
    std::string etag;
    std::string crc;
  };

  Result<Call> PartCall(int64_t number, bool with_crc) {
    if (number >= kMostParts)
      return Failure("{} would need more than {} parts", service_.UrlOf(object_.key), kMostParts);
    const std::scoped_lock lock(mutex_);
    if (id_.empty()) ARROW_RETURN_NOT_OK(Begin(with_crc));
    return Call{.action = "write",
                .key = object_.key,
                .query = {{"partNumber", std::to_string(number + 1)}, {"uploadId", id_}},
                .request = {.method = "PUT"}};
  }

  Status Begin(bool with_crc) {
    ARROW_RETURN_NOT_OK(service_.context().CheckStop());
    // Breaking this off would leave an upload whose id nobody knows.
    Call call{.action = "write",
              .key = object_.key,
              .query = {{"uploads", ""}},
              .request = {.method = "POST", .headers = object_.headers, .despite_stop = true}};
    if (with_crc && !service_.dialect().google) call.request.headers.emplace_back("x-amz-checksum-algorithm", "CRC32C");
    ARROW_ASSIGN_OR_RAISE(const Reply reply, service_.Expect(call));
    pugi::xml_document document;
    ARROW_ASSIGN_OR_RAISE(const pugi::xml_node result,
                          service_.Parse(call, reply, "InitiateMultipartUploadResult", document));
    with_crc_ = with_crc;
    id_ = result.child_value("UploadId");
    return id_.empty() ? Failure("{}: the server gave the upload no id", service_.PlaceOf(call)) : Status::OK();
  }

  void Keep(int64_t number, Part part) {
    const std::scoped_lock lock(mutex_);
    parts_[number] = std::move(part);
  }

  Service& service_;
  const NewObject object_;
  const std::function<bool(Store&)> is_same_account_;
  std::mutex mutex_;
  std::string id_;
  bool with_crc_ = false;
  std::map<int64_t, Part> parts_;
  bool completed_ = false;
};

Status DeleteOne(Service& service, const std::string& key) {
  const bool cleaning_up = !service.context().CheckStop().ok();
  ARROW_ASSIGN_OR_RAISE(
      const Reply reply,
      service.Send({.action = "delete", .key = key, .request = {.method = "DELETE", .despite_stop = cleaning_up}}));
  return reply.status == 404 ? Status::OK() : reply.error;
}

// The keys are in one bucket.
Status DeleteBatch(Service& service, std::span<const std::string> keys) {
  const std::string bucket = std::string(BucketOf(keys[0])) + "/";
  pugi::xml_document document;
  pugi::xml_node list = document.append_child("Delete");
  list.append_child("Quiet").text() = true;
  for (const std::string& key : keys)
    list.append_child("Object").append_child("Key").text() = key.c_str() + bucket.size();
  const std::string body = XmlText(document);
  const Call call{.action = "delete from",
                  .key = bucket,
                  .query = {{"delete", ""}},
                  .request = {.method = "POST",
                              .headers = {Md5Header(body), {"content-type", "application/xml"}},
                              .body = body,
                              .despite_stop = !service.context().CheckStop().ok()}};
  ARROW_ASSIGN_OR_RAISE(const Reply reply, service.Send(call));
  if (reply.code == "NoSuchBucket") return Status::OK();
  if (reply.status != 501) {
    ARROW_RETURN_NOT_OK(reply.error);
    ARROW_ASSIGN_OR_RAISE(const pugi::xml_node result, service.Parse(call, reply, "DeleteResult", document));
    if (!result.child("Error")) return Status::OK();
  }
  // One at a time, an error comes with its own key and status.
  for (const std::string& key : keys) ARROW_RETURN_NOT_OK(DeleteOne(service, key));
  return Status::OK();
}

}  // namespace

Status Changed(const Service& service, const Entry& entry) {
  return Failure("{} changed or was deleted while it was being read; run this again", service.UrlOf(entry.key));
}

Result<NewObject> DescribeObject(const Service& service, const std::string& key, const Attributes& attributes,
                                 IfExists if_exists) {
  if (ObjectOf(key).empty()) {
    return Failure("cannot write the file {}, which would lie in no bucket; name a bucket", service.UrlOf(key));
  }
  NewObject object{key, {attributes.headers.begin(), attributes.headers.end()}, if_exists};
  const Dialect& dialect = service.dialect();
  for (auto& [name, value] : ToObjectMetadata(attributes, {.iso_time = dialect.google})) {
    object.headers.emplace_back(dialect.Header("meta-") + name, std::move(value));
  }
  return object;
}

Status PutObject(Service& service, NewObject object, std::string_view bytes) {
  if (service.options().checksums) object.headers.push_back(Crc32cHeader(service.dialect(), Crc32c(bytes)));
  Call call{.action = "write",
            .key = object.key,
            .request = {.method = "PUT", .headers = std::move(object.headers), .body = bytes}};
  ARROW_ASSIGN_OR_RAISE(const Reply reply, Publish(service, std::move(call), Publishing::kPut, object.if_exists));
  if (!reply.error.ok() || !reply.header("etag").empty() || !reply.header("x-goog-hash").empty()) return reply.error;
  return Failure("cannot write {}: the answer has no ETag, so it is not from an object store; check the endpoint",
                 service.UrlOf(object.key));
}

Result<bool> CopyObject(Service& service, NewObject object, const Entry& source) {
  if (source.bytes > kMostPartBytes) return false;
  Call call{.action = "copy to",
            .key = object.key,
            .request = {.method = "PUT", .headers = std::move(object.headers), .slow_answer = true}};
  call.request.headers.append_range(CopySourceHeaders(service.dialect(), source));
  call.request.headers.emplace_back(service.dialect().Header("metadata-directive"), "REPLACE");
  ARROW_ASSIGN_OR_RAISE(const Reply reply, Publish(service, call, Publishing::kCopy, object.if_exists));
  if (IsCopyDeclined(reply)) return false;
  // The status does not say which of the two conditions failed.
  if (reply.status == 412 && object.if_exists == IfExists::kFail) ARROW_RETURN_NOT_OK(CheckAbsent(service, object.key));
  if (reply.status == 412 || reply.code == "NoSuchKey") return Changed(service, source);
  ARROW_RETURN_NOT_OK(reply.error);
  pugi::xml_document document;
  ARROW_RETURN_NOT_OK(service.Parse(call, reply, "CopyObjectResult", document));
  return true;
}

std::unique_ptr<Upload> NewUpload(Service& service, NewObject object, std::function<bool(Store&)> is_same_account) {
  return std::make_unique<MultipartUpload>(service, std::move(object), std::move(is_same_account));
}

Status DeleteObjects(Service& service, std::span<const std::string> keys) {
  // XML cannot carry control characters, and some servers trim what it does carry, which would name another key.
  const auto fits_batch = [&](const std::string& key) {
    return !service.dialect().google && BucketOf(key) == BucketOf(keys[0]) && !ObjectOf(key).empty() &&
           !ObjectOf(key).starts_with(' ') && !ObjectOf(key).starts_with('/') && !key.ends_with(' ') &&
           std::ranges::none_of(key, [](unsigned char c) { return c < ' '; });
  };
  while (!keys.empty()) {
    size_t count = 0;
    while (count < std::min(keys.size(), kMostDeletes) && fits_batch(keys[count])) ++count;
    if (count > 1) {
      ARROW_RETURN_NOT_OK(DeleteBatch(service, keys.first(count)));
    } else if (!ObjectOf(keys[0]).empty()) {
      ARROW_RETURN_NOT_OK(DeleteOne(service, keys[0]));
    }
    keys = keys.subspan(std::max<size_t>(count, 1));
  }
  return Status::OK();
}

Status MakeBucket(Service& service, const std::string& key) {
  const ServiceOptions& options = service.options();
  Call call{.action = "make the bucket", .key = key, .request = {.method = "PUT"}};
  if (!options.project.empty()) call.request.headers = {{"x-goog-project-id", options.project}};
  const std::string placement =
      fmt::format("<CreateBucketConfiguration><LocationConstraint>{}</LocationConstraint></CreateBucketConfiguration>",
                  options.region);
  if (options.region != "us-east-1" && options.region != "auto") call.request.body = placement;
  ARROW_ASSIGN_OR_RAISE(const Reply reply, service.Send(call));
  return reply.code == "BucketAlreadyOwnedByYou" ? Status::OK() : reply.error;
}

}  // namespace towline::s3
