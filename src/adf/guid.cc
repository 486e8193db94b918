#include "adf/guid.h"

#include <fmt/format.h>

#include <cstdint>
#include <random>

namespace towline::adf {

std::string NewGuid() {
  thread_local std::random_device device;
  std::uniform_int_distribution<uint64_t> bits;
  const uint64_t high = bits(device);
  const uint64_t low = bits(device);
  return fmt::format("{:08x}-{:04x}-4{:03x}-{:04x}-{:012x}", high >> 32, (high >> 16) & 0xFFFF, high & 0xFFF,
                     0x8000 | (low >> 50), low & 0xFFFFFFFFFFFF);
}

}  // namespace towline::adf
