#pragma once

#include <string>
#include <string_view>

#include "core/status.h"

namespace towline {

// A source or target as the user named it: a URL, a path or "-". It may hold a password, so it has two texts.
class Location {
 public:
  // Resolves "env:NAME".
  static Result<Location> Parse(std::string_view text);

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
};

}  // namespace towline
