#include "stores/registry.h"

#include <algorithm>
#include <array>

#include "stores/azure/azure.h"
#include "stores/hdfs/hdfs.h"
#include "stores/http/web_store.h"
#include "stores/local/store.h"
#include "stores/s3/s3.h"
#include "stores/sftp/sftp.h"

namespace towline {
namespace {

Result<Place> OpenLocalPlace(const Location& location, RunContext& context) {
  return Place{local::OpenStore(context), std::string(location.path())};
}

struct StoreScheme {
  std::string_view scheme;
  Result<Place> (*open)(const Location&, RunContext&);
};

constexpr std::array kStoreSchemes = {
    StoreScheme{"", OpenLocalPlace},
    StoreScheme{"file", OpenLocalPlace},
    StoreScheme{"s3", OpenS3},
    StoreScheme{"gs", OpenGoogleStorage},
    StoreScheme{"az", azure::OpenPlace},
    StoreScheme{"abfs", azure::OpenPlace},
    StoreScheme{"abfss", azure::OpenPlace},
    StoreScheme{"wasbs", azure::OpenPlace},
    StoreScheme{"sftp", sftp::OpenPlace},
    StoreScheme{"hdfs", hdfs::OpenPlace},
    StoreScheme{"webhdfs", hdfs::OpenPlace},
    StoreScheme{"swebhdfs", hdfs::OpenPlace},
    StoreScheme{"http", OpenWeb},
    StoreScheme{"https", OpenWeb},
};

}  // namespace

bool IsStoreScheme(std::string_view scheme) {
  return std::ranges::contains(kStoreSchemes, scheme, &StoreScheme::scheme);
}

Result<Place> OpenPlace(const Location& location, RunContext& context) {
  const auto* found = std::ranges::find(kStoreSchemes, location.scheme(), &StoreScheme::scheme);
  if (found == kStoreSchemes.end()) return BadUsage("{} is not a place for files", location.display());
  return found->open(location, context);
}

}  // namespace towline
