#include "stores/connections.h"

#include <yaml-cpp/yaml.h>

#include <cstdlib>
#include <fstream>
#include <map>

namespace towline {
namespace {

using Settings = std::map<std::string, std::string>;

std::string DefaultConnectionsFile() {
  const char* config = std::getenv("XDG_CONFIG_HOME");
  if (config != nullptr && *config != '\0') return fmt::format("{}/towline/connections.yaml", config);
  const char* home = std::getenv("HOME");
  return fmt::format("{}/.config/towline/connections.yaml", home != nullptr ? home : "");
}

Result<std::string> SettingOf(const YAML::Node& node) {
  if (!node.IsScalar()) return BadUsage("the value on line {} is not plain text", node.Mark().line + 1);
  const std::string& text = node.Scalar();
  if (!text.starts_with("env:")) return text;
  const char* value = std::getenv(text.c_str() + 4);
  if (value == nullptr) return BadUsage("the environment variable {} is not set", text.substr(4));
  return value;
}

// A connection is a URL, or a map with "url" and settings.
Result<Settings> SettingsOf(const YAML::Node& connection) {
  Settings settings;
  if (connection.IsMap()) {
    for (const auto& setting : connection) {
      ARROW_ASSIGN_OR_RAISE(settings[setting.first.Scalar()], SettingOf(setting.second));
    }
  } else if (connection.IsScalar()) {
    ARROW_ASSIGN_OR_RAISE(settings["url"], SettingOf(connection));
  }
  if (settings["url"].empty()) return BadUsage("it has no url");
  return settings;
}

Result<Settings> ReadConnection(const std::string& path, const std::string& name) {
  std::ifstream file(path);
  if (!file) {
    return BadUsage("{}; @{} is a named connection, and a file of that name is written ./@{}",
                    SystemError("read", path).message(), name, name);
  }
  try {
    const YAML::Node all = YAML::Load(file);
    if (!all.IsMap() || !all[name]) return BadUsage("{} has no connection named {}", path, name);
    return At(fmt::format("{}, connection {}", path, name), SettingsOf(all[name]));
  } catch (const YAML::Exception& error) {
    // The parser's own words can quote the file.
    return BadUsage("{} is not valid YAML at line {}, column {}", path, error.mark.line + 1, error.mark.column + 1);
  } catch (const std::ios_base::failure&) {
    return BadUsage("cannot read {}", path);
  }
}

std::string PercentEncoded(std::string_view text) {
  std::string encoded;
  for (const unsigned char c : text) encoded += std::isalnum(c) != 0 ? std::string(1, c) : fmt::format("%{:02X}", c);
  return encoded;
}

// The path goes before a query, such as a SAS.
std::string WithPath(const Location& base, std::string_view path) {
  std::string url = base.secret_text();
  if (path.empty()) return url;
  const bool has_query = !base.scheme().empty() && base.scheme() != "file" && url.contains('?');
  const size_t end = has_query ? url.find('?') : url.size();
  return url.insert(end, url[end - 1] == '/' ? path.substr(1) : path);
}

}  // namespace

Result<Location> ResolveLocation(const std::string& text, const std::optional<std::string>& file) {
  if (!text.starts_with('@')) return Location::Parse(text);
  const std::string name = text.substr(1, text.find('/') - 1);
  ARROW_ASSIGN_OR_RAISE(Settings settings, ReadConnection(file.value_or(DefaultConnectionsFile()), name));
  ARROW_ASSIGN_OR_RAISE(const Location base, Location::Parse(settings.extract("url").mapped()));
  std::string url = WithPath(base, std::string_view(text).substr(name.size() + 1));
  // libpq takes every setting, such as password or sslmode, as a parameter of the URL.
  if (base.scheme().starts_with("postgres")) {
    for (const auto& [key, value] : settings) {
      url += fmt::format("{}{}={}", url.contains('?') ? '&' : '?', key, PercentEncoded(value));
    }
  }
  ARROW_ASSIGN_OR_RAISE(const Location location, Location::Parse(url));
  return location.With(std::move(settings));
}

}  // namespace towline
