// The copy log, and the older file of redirected rows.
#pragma once

#include <mutex>
#include <string>
#include <string_view>

#include "adf/connect/services.h"
#include "adf/connect/settings.h"
#include "core/spec.h"

namespace towline::adf {

struct LogSettings {
  static LogSettings Of(const Settings& copy);

  std::string_view key;  // Of the object that names the linked service: see ReferenceIn. Empty where no log is kept.
  std::string path;
  bool files = false;  // The level is Info.

  bool redirects() const { return key == "redirectIncompatibleRowSettings"; }

  // In the activity as it is written.
  const Json& ReferenceIn(const Json& activity) const;
};

// Any thread may call it.
class CopyLog {
 public:
  // With no key in `settings`, it writes nothing.
  Status Open(const LogSettings& settings, const ActivityCall& call);

  Status SkippedRow(const BadRow& row);
  Status CopiedFile(std::string_view name);

  // Writes what has gathered as one more file.
  Status Flush();

  // Where the files go, below the linked service's root. Empty where there is no log.
  const std::string& folder() const { return folder_; }

 private:
  Status Add(std::string_view level, std::string_view operation, std::string_view item, std::string_view message);
  Status Write();

  Service service_;
  std::string folder_;
  bool redirects_ = false;
  std::mutex mutex_;
  std::string lines_;
  bool written_ = false;
};

}  // namespace towline::adf
