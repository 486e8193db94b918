// POSIX access lists, between their text form and the form in which Linux stores them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace towline::local {

enum class AccessList { kOwn, kDefault };

inline const char* AttributeNameOf(AccessList list) {
  return list == AccessList::kOwn ? "system.posix_acl_access" : "system.posix_acl_default";
}

// Adds the entries, as in "user::rw-,user:1000:r--,default:other::---".
void AppendAccessText(std::string_view stored, AccessList list, std::string& text);

// Empty where the text has no entry of this list, and unset where it is malformed or names an unknown user or group.
// `mode` supplies the entries that the text leaves out.
std::optional<std::string> StoredAccessList(std::string_view text, AccessList list, uint32_t mode);

// From a number or a name.
std::optional<uint32_t> UserIdOf(const std::string& user);
std::optional<uint32_t> GroupIdOf(const std::string& group);

}  // namespace towline::local
