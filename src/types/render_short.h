// The vector code for the commonest numbers: integers and decimals of up to eight digits, and doubles of modest size.
#pragma once

#include <cstdint>

#include "types/render_kernel.h"

namespace towline::render {

inline constexpr int kMostShortScale = 6;

// Writes the cells of `numbers[i]` / 10^`scale`, for those of the `rows` (a bit for each) that are short. Returns the
// other rows. It reads Cells::kMostRows numbers.
uint64_t WriteShortNumbers(const int64_t* numbers, int scale, uint64_t rows, const Cells& cells);

// The same for doubles, which get the text that PutFloat gives them. It takes nearly all from 0.0001 to 10^7.
uint64_t WriteModestDoubles(const double* numbers, uint64_t rows, const Cells& cells);

}  // namespace towline::render
