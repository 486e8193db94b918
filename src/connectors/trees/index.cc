#include "connectors/trees/index.h"

#include <algorithm>
#include <array>

#include "connectors/trees/carrier.h"
#include "stores/local/store.h"
#include "stores/walk_selection.h"

namespace towline::tree {
namespace {

// A target may have rounded the time that it was given: to NTFS's 100 ns, to exFAT's 10 ms, to SFTP's seconds.
bool IsSameTime(int64_t source_ns, int64_t target_ns) {
  constexpr std::array<int64_t, 6> kPrecisions = {1, 100, 1000, 1'000'000, 10'000'000, 1'000'000'000};
  return std::ranges::any_of(kPrecisions, [&](int64_t precision) {
    return target_ns % precision == 0 && source_ns > target_ns - precision && source_ns < target_ns + precision;
  });
}

uint64_t VersionNumberOf(const Entry& entry) { return entry.version.empty() ? 0 : Fingerprint::Of(entry.version).low; }

}  // namespace

Status TargetIndex::Load() {
  if (!job_.target_exists) return Status::OK();
  const Origin all{.base = job_.to.key, .folder = Entry{job_.to.key}};
  ARROW_ASSIGN_OR_RAISE(const auto walk,
                        StartWalk(job_.to, all, {.hidden = true, .folders = true, .irregular = true}, job_.context));
  while (true) {
    ARROW_ASSIGN_OR_RAISE(const std::vector<Found> some, walk->Next());
    if (some.empty()) break;
    for (const Found& found : some) {
      const std::string_view name = found.relative_key();
      if (name == kManifestName) {
        holds_manifest_ = true;
      } else if (IsUnfinishedFile(name)) {
        unfinished_keys_.push_back(found.entry.key);
      } else if (!name.empty()) {
        held_.push_back(
            {Fingerprint::Of(name), found.entry.bytes, found.entry.modified_ns, VersionNumberOf(found.entry)});
        if (job_.removes_extras()) ARROW_RETURN_NOT_OK(names_.Add({found}));
      }
    }
  }
  std::ranges::sort(held_, {}, &Held::name);
  return Status::OK();
}

TargetIndex::Held* TargetIndex::Find(std::string_view name) {
  const Fingerprint wanted = Fingerprint::Of(name);
  const auto found = std::ranges::lower_bound(held_, wanted, {}, &Held::name);
  return found != held_.end() && found->name == wanted ? &*found : nullptr;
}

const TargetIndex::Held* TargetIndex::Keep(std::string_view name) {
  if (held_.empty()) return nullptr;
  Held* const own = Find(name);
  if (!job_.removes_extras()) return own;
  for (Held* held = own; !name.empty(); held = Find(name)) {
    if (held != nullptr && std::atomic_ref(held->kept).exchange(true)) break;
    name.remove_suffix(1);
    name = name.substr(0, name.rfind('/') + 1);
  }
  return own;
}

// An object store lists when a file was uploaded. The file's own time is in its metadata, at the price of a request.
Result<bool> TargetIndex::IsCopyOf(const Held& held, std::string_view name, const Entry& source) const {
  if (held.bytes != source.bytes || source.bytes < 0) return false;
  if (held.version != 0 && held.version == VersionNumberOf(source)) return true;
  int64_t copy_ns = held.modified_ns;
  if (!job_.to.store->traits().real_folders) {
    const Entry copy{job_.to.key + std::string(name), held.bytes, held.modified_ns};
    ARROW_ASSIGN_OR_RAISE(const Attributes attributes, job_.to.store->ReadAttributes(copy, /*with_permissions=*/false));
    // The time of an upload says nothing about what was uploaded.
    if (!attributes.modified_ns) return false;
    copy_ns = *attributes.modified_ns;
  }
  if (IsSameTime(source.modified_ns, copy_ns)) return true;
  if (job_.from_local) return false;
  ARROW_ASSIGN_OR_RAISE(const Attributes attributes, AttributesOf(job_, source));
  return attributes.modified_ns && IsSameTime(*attributes.modified_ns, copy_ns);
}

Result<int64_t> TargetIndex::FindExtras(Spool& files, std::vector<std::string>& folders) {
  const bool filtered = job_.spec.tree.delete_extra;
  ARROW_ASSIGN_OR_RAISE(
      const Selection selection,
      Selection::Make(filtered ? job_.origin.glob : "", filtered ? job_.spec.source.filter : FileFilter(), true));
  int64_t count = 0;
  ARROW_RETURN_NOT_OK(names_.Drain([&](std::span<const Item> items) {
    for (const Item& item : items) {
      const std::string_view name = item.relative_key();
      if (Find(name)->kept) continue;
      const bool is_folder = item.entry.is_folder();
      if (!selection.TakesName(name) || (!is_folder && !selection.TakesTime(item.entry.modified_ns))) {
        Keep(name);
      } else if (is_folder) {
        folders.push_back(item.entry.key);
      } else {
        ++count;
        ARROW_RETURN_NOT_OK(files.Add(item));
      }
    }
    return Status::OK();
  }));
  std::erase_if(folders, [&](const std::string& key) { return Find(key.substr(job_.to.key.size()))->kept; });
  return count;
}

}  // namespace towline::tree
