// The vector code for integers and decimals of up to eight digits, which most are.
#pragma once

#include <cstdint>

#include "types/render_kernel.h"

namespace towline::render {

inline constexpr int kMostShortScale = 6;

// Writes the cells of `numbers[i]` / 10^`scale`, for those of the `rows` (a bit for each) that are short. Returns the
// other rows. It reads Cells::kMostRows numbers.
uint64_t WriteShortNumbers(const int64_t* numbers, int scale, uint64_t rows, const Cells& cells);

}  // namespace towline::render
