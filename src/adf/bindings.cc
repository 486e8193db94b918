#include "adf/bindings.h"

#include <algorithm>
#include <array>
#include <filesystem>
#include <string_view>

#include "core/location.h"

namespace towline::adf {
namespace {

namespace fs = std::filesystem;

// A relative path starts at the bindings file, so that the file means the same from any working folder.
Result<std::string> Anchored(const std::string& target, const fs::path& folder) {
  if (target.empty() || SameName(target, "as-defined") || target.starts_with('@') || target.starts_with("env:")) {
    return target;
  }
  ARROW_ASSIGN_OR_RAISE(const Location location, Location::Parse(target));
  if (location.scheme().empty()) return (folder / target).lexically_normal().string();
  if (location.scheme() == "sqlite" && !location.path().starts_with(':')) {
    return "sqlite:" + (folder / location.path()).lexically_normal().string();
  }
  return target;
}

Status CheckActivity(const std::string& key, const Json& entry) {
  if (!key.contains('/')) return BadUsage("activities are keyed PIPELINE/ACTIVITY");
  if (!entry.is_object() || entry.empty()) return BadUsage("must be an object with command, output or sql");
  for (const auto& [name, value] : entry.items()) {
    if (SameName(name, "command")) {
      if (!value.is_array() || value.empty() || !std::ranges::all_of(value, &Json::is_string)) {
        return BadUsage("command must be a list of strings: the program, then its arguments");
      }
    } else if (SameName(name, "sql")) {
      if (!value.is_string() && !value.is_object()) return BadUsage("sql must be a string");
      for (const auto& part : value.items()) {
        if (value.is_string() || SameName(part.key(), "query") || SameName(part.key(), "preCopyScript")) continue;
        return BadUsage("sql has query and preCopyScript, but no {}", Excerpt(part.key()));
      }
    } else if (!SameName(name, "output")) {
      return BadUsage("{} is not known; use command, output or sql", Excerpt(name));
    }
  }
  return Status::OK();
}

Status Prepare(Json Bindings::* section, const std::string& key, Json& entry, const fs::path& folder) {
  if (section == &Bindings::global_parameters) return Status::OK();
  if (section == &Bindings::activities) return CheckActivity(key, entry);
  if (!entry.is_string()) return BadUsage("must be a string");
  if (section == &Bindings::linked_services) {
    ARROW_ASSIGN_OR_RAISE(entry, Anchored(entry.get<std::string>(), folder));
  }
  return Status::OK();
}

struct Section {
  std::string_view name;
  Json Bindings::* member;
};

constexpr std::array<Section, 5> kSections = {{{"linkedServices", &Bindings::linked_services},
                                               {"secrets", &Bindings::secrets},
                                               {"urls", &Bindings::urls},
                                               {"globalParameters", &Bindings::global_parameters},
                                               {"activities", &Bindings::activities}}};

}  // namespace

Result<Bindings> Bindings::Load(const std::string& path) {
  ARROW_ASSIGN_OR_RAISE(const Json document, ReadJsonFile(path));
  if (!document.is_object()) return BadUsage("{}: bindings must be a JSON object", path);
  std::error_code error;
  const fs::path folder = fs::absolute(path, error).parent_path();

  Bindings bindings;
  for (const auto& [name, entries] : document.items()) {
    const auto* section = std::ranges::find_if(kSections, [&](const Section& s) { return SameName(s.name, name); });
    if (section == kSections.end()) {
      return BadUsage("{}: {} is not known; use linkedServices, secrets, urls, globalParameters or activities", path,
                      Excerpt(name));
    }
    if (!entries.is_object()) return BadUsage("{}: $.{} must be an object", path, name);
    for (const auto& [key, written] : entries.items()) {
      if (written.is_null()) continue;  // A blank that a starter file left binds nothing.
      Json entry = written;
      ARROW_RETURN_NOT_OK(
          At(fmt::format("{}: $.{}['{}']", path, name, key), Prepare(section->member, key, entry, folder)));
      (bindings.*section->member)[key] = std::move(entry);
    }
  }
  return bindings;
}

}  // namespace towline::adf
