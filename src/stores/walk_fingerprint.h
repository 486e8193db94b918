#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <unordered_set>

namespace towline {

// Stands for a name where millions must fit in memory. It has 128 bits, so two names do not share one by chance.
struct Fingerprint {
  uint64_t high = 0;
  uint64_t low = 0;

  static Fingerprint Of(std::string_view name);
  auto operator<=>(const Fingerprint&) const = default;

  struct Hash {
    size_t operator()(const Fingerprint& fingerprint) const noexcept { return fingerprint.low; }
  };
};

using FingerprintSet = std::unordered_set<Fingerprint, Fingerprint::Hash>;

}  // namespace towline
