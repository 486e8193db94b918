// The file that is written last to a folder whose files are published one by one: it says that the copy is complete.
#pragma once

#include <string>
#include <string_view>

#include "stores/store.h"

namespace towline::files {

inline constexpr std::string_view kManifestName = "_towline_manifest.json";

struct Manifest {
  std::string run_id;
  int64_t files = 0;
  int64_t bytes = 0;
};

inline Status WriteManifest(const Place& folder, const Manifest& manifest) {
  const std::string json = fmt::format(R"({{"run_id": "{}", "files_written": {}, "bytes_written": {}}})"
                                       "\n",
                                       manifest.run_id, manifest.files, manifest.bytes);
  return folder.store->Put(folder.key + std::string(kManifestName), json,
                           {.headers = {{"content-type", "application/json"}}}, IfExists::kReplace);
}

}  // namespace towline::files
