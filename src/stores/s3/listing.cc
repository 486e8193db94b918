#include "stores/s3/listing.h"

#include <algorithm>

#include "stores/account_listing.h"
#include "stores/http/text.h"

namespace towline::s3 {
namespace {

// Google's console used to write the word "placeholder" into its folder markers.
constexpr int64_t kPlaceholderBytes = 11;

Result<Entry> ListedEntry(const Service& service, const pugi::xml_node& item, std::string key) {
  const std::optional<int64_t> bytes = http::ParseInteger(item.child_value("Size"));
  if (!bytes || *bytes < 0) return Failure("the listing gives no size for {}", service.UrlOf(key));
  if (key.ends_with('/') && *bytes > 0 && !(service.dialect().google && *bytes == kPlaceholderBytes)) {
    return Failure("{} is named like a folder but holds {} bytes, which a copy would lose; rename it",
                   service.UrlOf(key), *bytes);
  }
  const bool marker = key.ends_with('/');
  return Entry{.key = std::move(key),
               .bytes = marker ? 0 : *bytes,
               .modified_ns = http::ParseIsoTime(item.child_value("LastModified")).value_or(0),
               .version = item.child_value("ETag")};
}

// Empty where there is no such bucket. The page may hold the prefix's own marker.
Result<std::optional<ListPage>> ListObjects(Service& service, const std::string& prefix,
                                            std::map<std::string, std::string> query, const std::string& token) {
  const std::string bucket = std::string(BucketOf(prefix)) + "/";
  // XML cannot carry every character that a key can.
  query.insert({{"list-type", "2"}, {"encoding-type", "url"}, {"prefix", std::string(ObjectOf(prefix))}});
  if (!token.empty()) query["continuation-token"] = token;
  const Call call{.action = "list", .key = bucket, .about = prefix, .query = std::move(query)};
  ARROW_ASSIGN_OR_RAISE(const Reply reply, service.Send(call));
  if (reply.code == "NoSuchBucket" && token.empty()) return std::nullopt;
  ARROW_RETURN_NOT_OK(reply.error);
  pugi::xml_document document;
  ARROW_ASSIGN_OR_RAISE(const pugi::xml_node result, service.Parse(call, reply, "ListBucketResult", document));

  const bool encoded = std::string_view(result.child_value("EncodingType")) == "url";
  const auto whole_key = [&](std::string name) {
    if (!encoded) return bucket + name;
    std::ranges::replace(name, '+', ' ');
    return bucket + http::Unescape(name);
  };
  ListPage page;
  for (const pugi::xml_node& item : result.children("Contents")) {
    ARROW_ASSIGN_OR_RAISE(page.entries.emplace_back(), ListedEntry(service, item, whole_key(item.child_value("Key"))));
  }
  for (const pugi::xml_node& item : result.children("CommonPrefixes")) {
    page.entries.push_back({.key = whole_key(item.child_value("Prefix"))});
  }
  if (!std::ranges::all_of(page.entries, [&](const Entry& entry) { return entry.key.starts_with(prefix); })) {
    return Failure("{}: the server lists keys that were not asked for", service.PlaceOf(call));
  }
  if (result.child("IsTruncated").text().as_bool()) {
    page.next_page = result.child_value("NextContinuationToken");
    if (page.next_page.empty() || page.next_page == token) {
      return Failure("{}: the server cuts the listing short and does not say how to go on", service.PlaceOf(call));
    }
  }
  return page;
}

Result<std::vector<Entry>> ListBuckets(Service& service, const std::string& prefix) {
  std::vector<Entry> buckets;
  Call call{.action = "list the buckets of"};
  if (!service.options().project.empty()) call.request.headers = {{"x-goog-project-id", service.options().project}};
  // Amazon refuses to list a large account without paging.
  if (!service.options().endpoint) call.query["max-buckets"] = "10000";
  while (true) {
    ARROW_ASSIGN_OR_RAISE(const Reply reply, service.Expect(call));
    pugi::xml_document document;
    ARROW_ASSIGN_OR_RAISE(const pugi::xml_node result, service.Parse(call, reply, "ListAllMyBucketsResult", document));
    for (const pugi::xml_node& item : result.child("Buckets").children("Bucket")) {
      const std::string name = item.child_value("Name");
      if (!name.starts_with(prefix)) continue;
      buckets.push_back(
          {.key = name + "/", .modified_ns = http::ParseIsoTime(item.child_value("CreationDate")).value_or(0)});
    }
    const bool google = service.dialect().google;
    const std::string token = result.child_value(google ? "NextMarker" : "ContinuationToken");
    if (token.empty()) return buckets;
    if (std::exchange(call.query[google ? "marker" : "continuation-token"], token) == token) {
      return Failure("{}: the server gives the same page again", service.PlaceOf(call));
    }
  }
}

}  // namespace

Result<ListPage> ListKeys(Service& service, const std::string& prefix, bool deep, const std::string& page) {
  if (!prefix.contains('/')) {
    return ListContainersThenKeys(
        deep, page, [&] { return ListBuckets(service, prefix); },
        [&](const std::string& bucket, const std::string& token) { return ListKeys(service, bucket, deep, token); });
  }
  std::map<std::string, std::string> query;
  if (!deep) query["delimiter"] = "/";
  ARROW_ASSIGN_OR_RAISE(std::optional<ListPage> listed, ListObjects(service, prefix, std::move(query), page));
  if (!listed) return ListPage{};
  std::erase_if(listed->entries, [&](const Entry& entry) { return entry.is_folder() && entry.key == prefix; });
  return *std::move(listed);
}

Result<std::optional<Entry>> StatFolder(Service& service, const std::string& key) {
  if (key.empty()) return Entry{};
  std::optional<ListPage> page = ListPage{};
  do {  // A page can be empty and yet not the last, after many deletions.
    ARROW_ASSIGN_OR_RAISE(page, ListObjects(service, key, {{"max-keys", "1"}}, page->next_page));
    if (!page) return std::nullopt;
  } while (page->entries.empty() && !page->next_page.empty());
  if (page->entries.empty() && !ObjectOf(key).empty()) return std::nullopt;
  return !page->entries.empty() && page->entries[0].key == key ? page->entries[0] : Entry{.key = key};
}

}  // namespace towline::s3
