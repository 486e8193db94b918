// What the parts of one tree copy share.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "connectors/trees/tree.h"
#include "formats/bytes/archive.h"
#include "stores/walk.h"

namespace towline::tree {

// At the top of a target that is published file by file. It is written last, and never copied.
inline constexpr std::string_view kManifestName = "_towline_manifest.json";

// A larger file goes in ranges.
inline constexpr int64_t kPartBytes = 8 << 20;

struct Job {
  const CopySpec& spec;
  TreeProgress& progress;
  RunContext& context;
  TreeKind kind;

  Place from;
  Origin origin;
  bool from_local = false;

  Place to;  // Its key is a folder's. It has no store in a plan that names no target.
  bool to_local = false;
  bool target_exists = false;
  std::string file_name;  // Of a target that is one file, which lies in `to`.

  std::string target_in_source;     // The key of the target, in the source's store, where it lies inside the source.
  std::string source_in_target;     // The name of the source's folder, where that lies inside the target.
  bool target_is_selected = false;  // The source would have taken the target's files, had they not been left out.
  int workers = 1;

  bool flattens() const { return spec.tree.layout == Layout::kFlatten; }
  bool removes_extras() const {
    return file_name.empty() && (spec.target.mode == Mode::kReplace || spec.tree.delete_extra);
  }
  bool converts() const {
    return spec.source.file != FileOptions() || spec.target.file != FileOptions() ||
           spec.tree.extraction != Extraction::kNone;
  }
  bool Extracts(std::string_view name) const {
    return spec.tree.extraction != Extraction::kNone && ArchiveKindOf(name) != ArchiveKind::kNone;
  }
  std::string source_url() const { return from.store->UrlOf(from.key); }
  std::string target_url() const { return to.store->UrlOf(to.key + file_name); }
};

std::unique_ptr<Source> MakeSource(std::shared_ptr<const Job> job);
Result<std::unique_ptr<Sink>> MakeSink(std::shared_ptr<const Job> job);
std::unique_ptr<Sink> MakeArchiveSink(std::shared_ptr<const Job> job);

}  // namespace towline::tree
