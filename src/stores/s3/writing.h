// Writing objects: whole, in parts, and by copying within the service.
#pragma once

#include "stores/s3/service.h"
#include "stores/store.h"

namespace towline::s3 {

inline constexpr int64_t kLeastPartBytes = int64_t{5} << 20;
inline constexpr int64_t kMostPartBytes = int64_t{5} << 30;  // Also the most for an object written in one request.
inline constexpr int64_t kMostParts = 10'000;

struct NewObject {
  std::string key;
  http::Headers headers;
  IfExists if_exists = IfExists::kFail;
};

Result<NewObject> DescribeObject(const Service& service, const std::string& key, const Attributes& attributes,
                                 IfExists if_exists);

Status PutObject(Service& service, NewObject object, std::string_view bytes);

// `source` is in the same account. False where the service will not do it.
Result<bool> CopyObject(Service& service, NewObject object, const Entry& source);

// `is_same_account` tells whether parts can be copied from a store.
std::unique_ptr<Upload> NewUpload(Service& service, NewObject object, std::function<bool(Store&)> is_same_account);

// As Store::Delete.
Status DeleteObjects(Service& service, std::span<const std::string> keys);

Status MakeBucket(Service& service, const std::string& key);

// What a read or a copy fails with when its source is no longer as it was listed.
Status Changed(const Service& service, const Entry& entry);

}  // namespace towline::s3
