#include "connectors/trees/tree.h"

#include <algorithm>
#include <filesystem>

#include "connectors/files/inputs.h"
#include "connectors/files/target.h"
#include "connectors/trees/job.h"
#include "stores/local/store.h"
#include "stores/registry.h"
#include "stores/walk_selection.h"

namespace towline {
namespace tree {
namespace {

std::string RealFolder(const std::string& key) {
  std::error_code ignored;
  return (std::filesystem::weakly_canonical(std::filesystem::absolute(key.empty() ? "." : key, ignored), ignored) / "")
      .string();
}

Status OpenSourceEnd(Job& job) {
  ARROW_ASSIGN_OR_RAISE(job.from, OpenPlace(job.spec.source.location, job.context));
  ARROW_ASSIGN_OR_RAISE(job.origin, FindOrigin(job.from));
  job.from_local = files::IsLocal(job.spec.source.location);
  if (!job.origin.exists() && job.spec.source.filter.list_path.empty()) return MissingPlace(job.from, job.origin);
  if (job.spec.tree.delete_extra && job.origin.file) return BadUsage("--delete needs a folder or a glob as the source");
  // --delete spares the target's names that the filters leave out, so those must be the source's names too.
  const FileFilter& filter = job.spec.source.filter;
  const bool renames = job.spec.tree.extraction != Extraction::kNone || !job.spec.source.file.compression.empty() ||
                       !job.spec.target.file.compression.empty();
  const bool picks =
      !filter.include.empty() || !filter.exclude.empty() || !filter.prefix.empty() || !job.origin.glob.empty();
  if (job.spec.tree.delete_extra && renames && picks) {
    return BadUsage(
        "--compression and --extract change names, so --delete cannot tell which of the target's files a glob, "
        "--include, --exclude or --prefix leaves out; drop --delete, or copy the whole folder");
  }
  if (!job.spec.tree.move) return Status::OK();
  if (!job.from.store->traits().writable) return BadUsage("--move cannot remove files from {}", job.source_url());
  // Through a link, a move would remove files that lie outside the source.
  if (job.from_local) job.from.store = local::OpenStore(job.context, {local::Links::kRefuse, job.origin.base});
  return Status::OK();
}

Status OpenTargetEnd(Job& job) {
  Place& to = job.to;
  ARROW_ASSIGN_OR_RAISE(to, OpenPlace(job.spec.target.location, job.context));
  if (!to.store->traits().writable) return BadUsage("{} can only be read", job.target_url());
  if (!to.key.empty() && !to.key.ends_with('/')) to.key += '/';
  job.to_local = files::IsLocal(job.spec.target.location);
  ARROW_ASSIGN_OR_RAISE(const std::optional<Entry> folder, to.store->Stat(to.key));
  job.target_exists = folder.has_value();
  if (!folder && to.store->traits().real_folders && to.key.size() > 1) {
    ARROW_ASSIGN_OR_RAISE(const auto file, to.store->Stat(to.key.substr(0, to.key.size() - 1)));
    if (file) return Failure("{} is a file, not a folder", job.target_url());
  }
  if (job.to_local) to.store = local::OpenStore(job.context, {local::Links::kRefuse, to.key});
  return Status::OK();
}

Status OpenFileEnd(Job& job) {
  const CopySpec& spec = job.spec;
  if (spec.tree.move && job.kind == TreeKind::kArchive)
    return BadUsage("--move does not go with an archive as the target");
  if (spec.target.mode == Mode::kSync || spec.target.mode == Mode::kAppend ||
      spec.tree.extraction != Extraction::kNone) {
    return BadUsage("--extract, --mode sync and appending to an archive need a folder: a target that ends in /");
  }
  if (job.kind == TreeKind::kArchive && (spec.source.file != FileOptions() || !spec.target.file.encoding.empty())) {
    return BadUsage("files go into an archive as they are, so --encoding and --from-compression do not apply");
  }
  ARROW_ASSIGN_OR_RAISE(job.to, OpenPlace(spec.target.location, job.context));
  job.to_local = files::IsLocal(spec.target.location);
  if (spec.target.mode == Mode::kReplace) {
    ARROW_RETURN_NOT_OK(files::CheckReplaceable(spec.target.location, spec.source.location));
  }
  ARROW_RETURN_NOT_OK(files::CheckTarget(job.to, /*folder=*/false, spec.target.mode));
  ARROW_ASSIGN_OR_RAISE(const std::optional<Entry> old, job.to.store->Stat(job.to.key));
  job.target_exists = old.has_value();
  if (job.from.store->UrlOf(job.to.key) == job.to.store->UrlOf(job.to.key)) job.target_in_source = job.to.key;
  job.file_name = job.to.key.substr(job.to.key.rfind('/') + 1);
  job.to.key.resize(job.to.key.size() - job.file_name.size());
  return Status::OK();
}

Status CheckOverlap(Job& job) {
  if (job.spec.target.mode == Mode::kReplace && job.to_local && RealFolder("").starts_with(RealFolder(job.to.key))) {
    return Failure("{} holds the working folder, so it is not replaced", job.target_url());
  }
  if (job.from_local != job.to_local) return Status::OK();
  if (!job.to_local && job.from.store->UrlOf(job.to.key) != job.target_url()) return Status::OK();
  const std::string source = job.to_local ? RealFolder(job.origin.base) : job.origin.base;
  const std::string target = job.to_local ? RealFolder(job.to.key) : job.to.key;
  const auto holds_source = [&](std::string_view remedy) {
    return Failure("{} holds the source, so it is not {}{}", job.target_url(),
                   job.spec.tree.delete_extra ? "synced with --delete" : "replaced", remedy);
  };
  if (source.starts_with(target)) {
    if (job.removes_extras()) return holds_source("");
    if (source == target) return Failure("the source's files are in {} already", job.target_url());
    if (!job.origin.file) job.source_in_target = source.substr(target.size());
  } else if (target.starts_with(source) && !job.origin.file) {
    const std::string name = target.substr(source.size());
    job.target_in_source = job.origin.base + name;
    ARROW_ASSIGN_OR_RAISE(const auto selection, Selection::Make(job.origin.glob, job.spec.source.filter, true));
    if (!job.target_exists || !selection.Enters(name)) return Status::OK();
    if (job.removes_extras()) return holds_source(fmt::format("; leave it out of the source with --exclude /{}", name));
    job.target_is_selected = true;
    job.context.Note(fmt::format("{} lies inside the source, and was left out of it", job.target_url()));
  }
  return Status::OK();
}

Status CheckMode(const Job& job) {
  if (job.spec.target.mode != Mode::kCreate || !job.target_exists) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const bool holds_data, files::FolderHoldsData(job.to));
  if (!holds_data) return Status::OK();
  return Failure("{} already holds data; give --mode replace, --mode append or --mode sync", job.target_url());
}

// The remote end sets the pace, and of two the one that bears less.
int WorkersFor(const Job& job) {
  int workers = job.from.store->traits().useful_requests;
  if (job.to.store && !job.to_local) {
    const int useful = job.to.store->traits().useful_requests;
    workers = job.from_local ? useful : std::min(workers, useful);
  }
  return std::min(job.spec.parallel.value_or(workers), job.spec.max_connections.value_or(INT32_MAX));
}

}  // namespace
}  // namespace tree

Result<Tree> OpenTree(const CopySpec& spec, TreeKind kind, TreeProgress& progress, RunContext& context) {
  const auto job = std::make_shared<tree::Job>(spec, progress, context, kind);
  ARROW_RETURN_NOT_OK(tree::OpenSourceEnd(*job));
  Tree opened;
  if (kind != TreeKind::kFolder) {
    ARROW_RETURN_NOT_OK(tree::OpenFileEnd(*job));
    ARROW_ASSIGN_OR_RAISE(opened.sink, kind == TreeKind::kArchive ? tree::MakeArchiveSink(job) : tree::MakeSink(job));
  } else if (!spec.target.location.display().empty()) {
    ARROW_RETURN_NOT_OK(tree::OpenTargetEnd(*job));
    ARROW_RETURN_NOT_OK(tree::CheckOverlap(*job));
    ARROW_RETURN_NOT_OK(tree::CheckMode(*job));
    ARROW_ASSIGN_OR_RAISE(opened.sink, tree::MakeSink(job));
  }
  opened.workers = job->workers = tree::WorkersFor(*job);
  opened.source = tree::MakeSource(job);
  return opened;
}

}  // namespace towline
