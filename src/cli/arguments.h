#pragma once

#include <string>

#include "core/spec.h"

namespace towline::cli {

struct Invocation {
  enum class Command { kPrint, kCopy, kPlan, kDemo };

  Command command = Command::kPrint;
  std::string text;  // For kPrint: the help or the version.
  CopySpec spec;
  std::string demo_folder;
  bool json = false;
  bool quiet = false;

  // Options such as --delimiter went to the target, so the source's are spelled --from-delimiter.
  bool source_options_need_prefix = false;
};

// Fails with kUsage.
Result<Invocation> ParseArguments(int count, const char* const* arguments);

}  // namespace towline::cli
