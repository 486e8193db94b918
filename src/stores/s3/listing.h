#pragma once

#include "stores/s3/service.h"
#include "stores/store.h"

namespace towline::s3 {

// As Store::List.
Result<ListPage> ListKeys(Service& service, const std::string& prefix, bool deep, const std::string& page);

// As Store::Stat, for the account, a bucket or a prefix.
Result<std::optional<Entry>> StatFolder(Service& service, const std::string& key);

}  // namespace towline::s3
