#include "adf/connect/paths.h"

#include <arrow/util/string.h>

#include <algorithm>
#include <cctype>
#include <vector>

#include "adf/connect/settings.h"
#include "connectors/sql/text.h"

namespace towline::adf {
namespace {

std::string WebUrl(std::string base, std::string_view relative) {
  if (relative.empty()) return base;
  if (base.contains('?') || relative.starts_with('?')) return base.append(relative);
  if (relative.starts_with('/')) relative.remove_prefix(1);
  return fmt::format("{}{}{}", base, base.ends_with('/') ? "" : "/", relative);
}

std::vector<std::string> NameParts(std::string_view name) {
  std::vector<std::string> parts(1);
  char closing = '\0';
  for (size_t i = 0; i < name.size(); ++i) {
    const char c = name[i];
    if (closing == '\0' && parts.back().empty() && (c == '[' || c == '"' || c == '`')) {
      closing = c == '[' ? ']' : c;
    } else if (closing == '\0' && c == '.') {
      parts.emplace_back();
    } else if (c != closing) {
      parts.back() += c;
    } else if (i + 1 < name.size() && name[i + 1] == closing) {
      parts.back() += name[i++];
    } else {
      closing = '\0';
    }
  }
  return parts;
}

// A plain name stays unquoted, so that PostgreSQL finds it as it is spelled or in lower case.
std::string QuotedUnlessPlain(const std::string& name) {
  const bool plain = std::ranges::all_of(name, [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; });
  return plain ? name : sql::QuoteName(name);
}

}  // namespace

Result<std::string> FolderPath(std::string_view path) {
  std::string folder;
  for (const std::string_view step : arrow::internal::SplitString(path, '/')) {
    if (step == ".." || step.contains('\0')) return Failure("the path {} leads out of its store", Excerpt(path));
    if (!step.empty() && step != ".") folder += fmt::format("{}/", step);
  }
  return folder;
}

Result<Location> LocationIn(const Service& service, std::string_view path) {
  const Location& root = service.location;
  if (service.is_database()) {
    return Failure("linked service {} leads to a database, but files are wanted; bind it to a folder", service.name);
  }
  std::string url = root.secret_text();
  if (root.scheme().starts_with("http")) {
    url = WebUrl(std::move(url), path);
  } else {
    ARROW_RETURN_NOT_OK(FolderPath(path));
    // In that place, "a@b" would name another account.
    if (root.path().empty() && path.substr(0, path.find('/')).contains('@')) {
      return Failure("{} does not start with a container's name", Excerpt(path));
    }
    url += fmt::format("{}{}", url.ends_with('/') ? "" : "/", path);
  }
  ARROW_ASSIGN_OR_RAISE(const Location location, Location::Parse(url));
  return location.With(root.settings());
}

std::string_view FileNameOf(std::string_view path) { return path.substr(path.rfind('/') + 1); }

std::string TableName(const Service& service, std::string schema, std::string name, bool qualified) {
  if (const std::vector<std::string> parts = NameParts(name); qualified || parts.size() == 1) {
    name = parts.back();
    if (parts.size() > 1) schema = parts[parts.size() - 2];
  }
  if (const std::vector<std::string> parts = NameParts(schema); parts.size() == 1) schema = parts[0];
  if (name.empty()) return "";
  // SQLite has no schemas, and two tables must not become one.
  if (service.location.scheme() == "sqlite") {
    return IsAmong(schema, {"", "dbo", "public", "main"}) ? name : fmt::format("{}.{}", schema, name);
  }
  return (schema.empty() ? "" : QuotedUnlessPlain(schema) + ".") + QuotedUnlessPlain(name);
}

}  // namespace towline::adf
