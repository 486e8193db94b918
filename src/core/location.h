#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "core/status.h"

namespace towline {

// A source or target as the user named it: a URL, a path or "-". It may hold a password, so it has two texts.
class Location {
 public:
  // Resolves "env:NAME".
  static Result<Location> Parse(std::string_view text);

  // For a named connection: the same place, with its own endpoint and credentials.
  Location With(std::map<std::string, std::string> settings) const;

  // A named connection's setting, which may be a secret. A store looks here first, then in its usual environment.
  std::optional<std::string> setting(const std::string& name) const;
  const std::map<std::string, std::string>& settings() const { return settings_; }

  // In lower case, without the colon. Empty for a path and for "-".
  const std::string& scheme() const { return scheme_; }

  // For messages and reports: no secrets.
  const std::string& display() const { return display_; }

  // For connecting, and for nothing else. A library's complaint about this text may quote it: do not pass that on.
  const std::string& secret_text() const { return text_; }

  // What follows "SCHEME:" or "SCHEME://".
  std::string_view path() const;

 private:
  std::string scheme_;
  std::string display_;
  std::string text_;
  std::map<std::string, std::string> settings_;
};

}  // namespace towline
