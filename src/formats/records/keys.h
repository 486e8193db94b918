#pragma once

#include <cstring>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "types/parse_digits.h"

namespace towline::records {

// Numbers the keys of an object. Records mostly repeat them in one order, so a caller says which it expects.
class Keys {
 public:
  static constexpr size_t kAbsent = -1;

  const std::vector<std::string>& names() const { return names_; }

  size_t Find(std::string_view key, size_t expected = 0) const {
    if (expected < names_.size() && Same(names_[expected], key)) [[likely]]
      return expected;
    const auto found = numbers_.find(key);
    return found == numbers_.end() ? kAbsent : found->second;
  }

  size_t Add(std::string_view key) {
    numbers_.emplace(key, names_.size());
    names_.emplace_back(key);
    return names_.size() - 1;
  }

 private:
  struct Hash : std::hash<std::string_view> {
    using is_transparent = void;
  };

  // Spares the call to memcmp for most keys.
  static bool Same(std::string_view a, std::string_view b) {
    const size_t size = a.size();
    if (size != b.size()) return false;
    if (size - 8 > 8) return a == b;
    return parse::LoadWord(&a[0]) == parse::LoadWord(&b[0]) &&
           parse::LoadWord(&a[size - 8]) == parse::LoadWord(&b[size - 8]);
  }

  std::vector<std::string> names_;
  std::unordered_map<std::string, size_t, Hash, std::equal_to<>> numbers_;
};

}  // namespace towline::records
