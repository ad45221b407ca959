#pragma once

// What the IQ1 to IQ3 formats share. A block gives each run of 4 or 8 weights the index of a point in a grid, which
// holds their codes. Where there are signs, Format::codes gives them, and each is the fourth bit of its weight's code.
// Sub-scales are odd numbers.

#include <array>

#include "quant/formats/common.h"
#include "quant/formats/grid_points.h"

namespace quern {

/// Turns points with codes of `bits` bits into the form of Coding::grid.
template <size_t Count>
constexpr std::array<uint32_t, Count> spread_points(const uint16_t (&points)[Count], int bits) {
  std::array<uint32_t, Count> grid{};
  for (size_t point = 0; point < Count; ++point) {
    for (int i = 0; i < 8; ++i)
      grid[point] |= (points[point] >> bits * i & ((1U << bits) - 1)) << (i % 4 * 8 + i / 4 * 4);
  }
  return grid;
}

/// One half of a run's 8 signs, of which 7 are stored and the last makes their number even.
inline uint32_t even_signs(uint32_t seven, int side) {
  const uint32_t last = 0x6996 >> ((seven ^ seven >> 4) & 15) & 1;
  return spread_nibble((seven | last << 7) >> 4 * side & 15);
}

/// The signs in a word that holds those of 32 weights, 7 for each 8, below a sub-scale.
inline uint32_t signs_below_sub_scale(const uint8_t* word, int quad) {
  return even_signs(load_u32(word) >> 7 * (quad >> 1 & 3) & 127, quad & 1);
}

constexpr Coding grid_coding(Coding coding) {
  coding.least_sub_scale = 1;
  coding.sub_scale_step = 2;
  return coding;
}

}  // namespace quern
