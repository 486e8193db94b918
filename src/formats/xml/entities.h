#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "core/status.h"

namespace towline::xml {

// Appends nothing, and returns false, for a number that is no character.
bool AppendCharacter(char32_t code, std::string& out);

// XML's own entities, and those whose text stands in the document. Nothing is ever fetched.
class Entities {
 public:
  // Takes the text of <!ENTITY ...>.
  Status Declare(std::string_view declaration);

  // Appends `text` with its references replaced. What declared entities add is taken from `budget`, in bytes.
  Status Expand(std::string_view text, std::string& out, int64_t& budget) const {
    return Replace(text, out, &budget, 0);
  }

 private:
  Status Replace(std::string_view text, std::string& out, int64_t* budget, int depth) const;

  // Without a value for one that is external.
  std::map<std::string, std::optional<std::string>, std::less<>> declared_;
};

}  // namespace towline::xml
