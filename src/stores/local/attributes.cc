#include "stores/local/attributes.h"

#include <arrow/util/string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <chrono>

#include "stores/local/access_list.h"

namespace towline::local {
namespace {

constexpr std::string_view kUserPrefix = "user.";
constexpr std::string_view kHeaderPrefix = "user.towline.";
constexpr std::string_view kContentType = "user.mime_type";
constexpr size_t kMostAttributeBytes = 64 << 10;  // Linux's limit for a value, and for the list of names.

// Asking for the size first spares the kernel a buffer for the many files that have nothing.
template <typename Get>
Result<std::string> Fetch(const std::string& path, Get get) {
  ssize_t size = get(nullptr, 0);
  std::string bytes(size > 0 ? kMostAttributeBytes : 0, '\0');
  if (size > 0) size = get(bytes.data(), bytes.size());
  if (size < 0 && errno != ENOTSUP && errno != ENODATA) return SystemError("read", path);
  return bytes.substr(0, std::max<ssize_t>(size, 0));
}

Result<std::string> ValueOf(const std::string& path, const std::string& name) {
  return Fetch(path, [&](char* out, size_t size) { return ::getxattr(path.c_str(), name.c_str(), out, size); });
}

Result<Attributes::Permissions> PermissionsOf(const std::string& path, std::string_view attribute_names) {
  struct stat facts{};
  if (::stat(path.c_str(), &facts) != 0) return SystemError("read", path);
  Attributes::Permissions permissions{
      .mode = facts.st_mode & 07777, .owner = std::to_string(facts.st_uid), .group = std::to_string(facts.st_gid)};
  for (const AccessList list : {AccessList::kOwn, AccessList::kDefault}) {
    if (!attribute_names.contains(AttributeNameOf(list))) continue;
    ARROW_ASSIGN_OR_RAISE(const std::string stored, ValueOf(path, AttributeNameOf(list)));
    AppendAccessText(stored, list, permissions.acl);
  }
  return permissions;
}

Status SetValue(int descriptor, const std::string& attribute, const std::string& value, std::string_view name,
                RunContext& context) {
  if (::fsetxattr(descriptor, attribute.c_str(), value.data(), value.size(), 0) == 0) return Status::OK();
  if (errno != ENOTSUP) return SystemError(fmt::format("keep {} with", Excerpt(attribute)), name);
  context.Note("metadata and content types were not kept: the target's file system has no extended attributes");
  return Status::OK();
}

Status ApplyPermissions(int descriptor, const Attributes::Permissions& permissions, std::string_view name,
                        RunContext& context) {
  std::optional<uint32_t> mode = permissions.mode;
  if (!permissions.owner.empty() || !permissions.group.empty()) {
    const auto user = UserIdOf(permissions.owner);
    const auto group = GroupIdOf(permissions.group);
    const bool kept_user = user && ::fchown(descriptor, *user, -1) == 0;
    const bool kept_group = group && ::fchown(descriptor, -1, *group) == 0;
    // These bits would lend the rights of someone else.
    if (mode) *mode &= ~((kept_user ? 0 : S_ISUID) | (kept_group ? 0 : S_ISGID));
    if (!kept_user || !kept_group) {
      context.Note("some owners or groups were not kept: they are not known here, or only root may give files away");
    }
    // A list that the file inherited from its folder is not the original's.
    for (const AccessList list : {AccessList::kOwn, AccessList::kDefault})
      ::fremovexattr(descriptor, AttributeNameOf(list));
  }
  for (const AccessList list : {AccessList::kOwn, AccessList::kDefault}) {
    const auto stored = StoredAccessList(permissions.acl, list, mode.value_or(0600));
    if (!stored) return Failure("the access list of {} cannot be kept here: {}", name, Excerpt(permissions.acl));
    if (!stored->empty() && ::fsetxattr(descriptor, AttributeNameOf(list), stored->data(), stored->size(), 0) != 0) {
      return SystemError("keep the access list of", name);
    }
  }
  if (!mode || ::fchmod(descriptor, *mode) == 0) return Status::OK();
  if (errno != EPERM && errno != ENOTSUP) return SystemError("keep the permissions of", name);
  context.Note("some permissions were not kept: the target does not let them be set");
  return Status::OK();
}

}  // namespace

Result<Attributes> ReadAttributesOf(const std::string& path, bool with_permissions) {
  Attributes attributes;
  ARROW_ASSIGN_OR_RAISE(const std::string names,
                        Fetch(path, [&](char* out, size_t size) { return ::listxattr(path.c_str(), out, size); }));
  for (const char* next = names.c_str(); *next != '\0';) {
    const std::string name = next;
    next += name.size() + 1;
    if (!name.starts_with(kUserPrefix)) continue;
    std::string& value = name == kContentType              ? attributes.headers["content-type"]
                         : name.starts_with(kHeaderPrefix) ? attributes.headers[name.substr(kHeaderPrefix.size())]
                                                           : attributes.metadata[name.substr(kUserPrefix.size())];
    ARROW_ASSIGN_OR_RAISE(value, ValueOf(path, name));
  }
  if (with_permissions) {
    ARROW_ASSIGN_OR_RAISE(attributes.permissions, PermissionsOf(path, names));
  }
  return attributes;
}

Status ApplyAttributes(int descriptor, const Attributes& attributes, std::string_view name, RunContext& context) {
  for (const auto& [header, value] : attributes.headers) {
    const bool type = header == "content-type";
    // What object stores answer for a file that was given no type.
    if (type && (value == "application/octet-stream" || value == "binary/octet-stream")) continue;
    const std::string attribute = type ? std::string(kContentType) : std::string(kHeaderPrefix) + header;
    ARROW_RETURN_NOT_OK(SetValue(descriptor, attribute, value, name, context));
  }
  for (const auto& [key, value] : attributes.metadata) {
    ARROW_RETURN_NOT_OK(SetValue(descriptor, std::string(kUserPrefix) + key, value, name, context));
  }
  if (attributes.permissions) ARROW_RETURN_NOT_OK(ApplyPermissions(descriptor, *attributes.permissions, name, context));
  if (!attributes.modified_ns) return Status::OK();
  const std::chrono::nanoseconds time(*attributes.modified_ns);
  const auto seconds = std::chrono::floor<std::chrono::seconds>(time);
  const std::array<timespec, 2> times = {{{0, UTIME_OMIT}, {seconds.count(), (time - seconds).count()}}};
  if (::futimens(descriptor, times.data()) == 0) return Status::OK();
  if (errno != EPERM && errno != ENOTSUP) return SystemError("keep the time of", name);
  context.Note("some times were not kept: the target does not let them be set");
  return Status::OK();
}

}  // namespace towline::local
