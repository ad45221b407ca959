#pragma once

// IQ1_S: an F16 scale, the points' 32 low bytes, then for each 32 weights 16 bits: 3 more for each point, a sub-scale
// and the direction of a shift.

#include "quant/formats/grid.h"

namespace quern {

/// -1, 0 and 1, shifted up or down by 1/8, in eighths.
inline constexpr int8_t kIq1Levels[16] = {-7, 1, 9, 0, -9, -1, 7};

/// Every point shifted up, and then every point shifted down.
inline constexpr auto kIq1Grid = [] {
  const auto up = spread_points(kIq1Points, 2);
  std::array<uint32_t, 2 * up.size()> grid{};
  for (size_t i = 0; i < grid.size(); ++i) grid[i] = i < up.size() ? up[i] : up[i - up.size()] | 0x44444444;
  return grid;
}();

inline int iq1_s_point(const uint8_t* block, int run) {
  const int high = load_u16(block + 34 + 2 * (run >> 2));
  return block[2 + run] | (high >> 3 * (run & 3) & 7) << 8 | (high >> 15) << 11;
}

inline GroupScales iq1_s_scales(const uint8_t* block, int group) {
  return scale_and_sub_scale(block, 2 * (block[35 + 2 * group] >> 4 & 7) + 1);
}

inline constexpr Format kIQ1_S{
    .name = "IQ1_S",
    .gguf_id = 19,
    .block_weights = 256,
    .block_bytes = 50,
    .coding =
        grid_coding({.levels = kIq1Levels, .grid = kIq1Grid, .run_weights = 8, .unit = 0.125F, .sub_scale_bits = 4}),
    .scales = iq1_s_scales,
    .point = iq1_s_point,
};

}  // namespace quern
