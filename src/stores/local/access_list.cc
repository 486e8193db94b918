#include "stores/local/access_list.h"

#include <arrow/util/string.h>
#include <fmt/format.h>
#include <grp.h>
#include <pwd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>
#include <map>

namespace towline::local {
namespace {

constexpr uint32_t kStoredVersion = 2;
constexpr uint32_t kNobody = UINT32_MAX;
constexpr std::string_view kDefaultPrefix = "default:";

struct StoredEntry {
  uint16_t tag;
  uint16_t rights;
  uint32_t id;
};

struct Tag {
  uint16_t code;
  std::string_view word;
  bool named;
};

constexpr std::array<Tag, 6> kTags = {{{1, "user", false},
                                       {2, "user", true},
                                       {4, "group", false},
                                       {8, "group", true},
                                       {16, "mask", false},
                                       {32, "other", false}}};

template <typename Record, typename Id>
std::optional<uint32_t> IdOf(const std::string& name, int (*look_up)(const char*, Record*, char*, size_t, Record**),
                             Id Record::* field) {
  uint32_t id = 0;
  const auto [end, error] = std::from_chars(name.data(), name.data() + name.size(), id);
  if (error == std::errc() && *end == '\0') return id;
  Record record{};
  Record* found = nullptr;
  std::string room(1 << 16, '\0');
  look_up(name.c_str(), &record, room.data(), room.size(), &found);
  return found != nullptr ? std::optional(found->*field) : std::nullopt;
}

}  // namespace

std::optional<uint32_t> UserIdOf(const std::string& user) { return IdOf(user, ::getpwnam_r, &passwd::pw_uid); }
std::optional<uint32_t> GroupIdOf(const std::string& group) { return IdOf(group, ::getgrnam_r, &::group::gr_gid); }

void AppendAccessText(std::string_view stored, AccessList list, std::string& text) {
  for (size_t at = sizeof kStoredVersion; at + sizeof(StoredEntry) <= stored.size(); at += sizeof(StoredEntry)) {
    StoredEntry entry{};
    std::memcpy(&entry, stored.data() + at, sizeof entry);
    const auto* tag = std::ranges::find(kTags, entry.tag, &Tag::code);
    if (tag == kTags.end()) continue;
    text += fmt::format("{}{}{}:{}:{}{}{}", text.empty() ? "" : ",", list == AccessList::kDefault ? kDefaultPrefix : "",
                        tag->word, tag->named ? std::to_string(entry.id) : "", (entry.rights & 4) != 0 ? 'r' : '-',
                        (entry.rights & 2) != 0 ? 'w' : '-', (entry.rights & 1) != 0 ? 'x' : '-');
  }
}

std::optional<std::string> StoredAccessList(std::string_view text, AccessList list, uint32_t mode) {
  std::map<std::pair<uint16_t, uint32_t>, uint16_t> entries;  // The kernel wants them in this order.
  for (std::string_view item : arrow::internal::SplitString(text, ',')) {
    if (item.empty() || item.starts_with(kDefaultPrefix) != (list == AccessList::kDefault)) continue;
    if (list == AccessList::kDefault) item.remove_prefix(kDefaultPrefix.size());
    const auto fields = arrow::internal::SplitString(item, ':');
    if (fields.size() != 3) return std::nullopt;
    const auto* tag = std::ranges::find_if(
        kTags, [&](const Tag& known) { return known.word == fields[0] && known.named != fields[1].empty(); });
    if (tag == kTags.end()) return std::nullopt;
    std::optional<uint32_t> id = kNobody;
    if (tag->named) id = (tag->word == "user" ? UserIdOf : GroupIdOf)(std::string(fields[1]));
    if (!id) return std::nullopt;
    entries[{tag->code, *id}] =
        (fields[2].contains('r') ? 4 : 0) | (fields[2].contains('w') ? 2 : 0) | (fields[2].contains('x') ? 1 : 0);
  }
  if (entries.empty()) return "";
  const bool names_someone =
      std::ranges::any_of(entries, [](const auto& entry) { return entry.first.second != kNobody; });
  entries.insert({{{1, kNobody}, (mode >> 6) & 7}, {{4, kNobody}, (mode >> 3) & 7}, {{32, kNobody}, mode & 7}});
  if (names_someone) entries.insert({{16, kNobody}, (mode >> 3) & 7});

  std::string stored(reinterpret_cast<const char*>(&kStoredVersion), sizeof kStoredVersion);
  for (const auto& [who, rights] : entries) {
    const StoredEntry entry{who.first, rights, who.second};
    stored.append(reinterpret_cast<const char*>(&entry), sizeof entry);
  }
  return stored;
}

}  // namespace towline::local
