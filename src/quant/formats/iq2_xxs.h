#pragma once

// IQ2_XXS: an F16 scale, then for each 32 weights 4 bytes of points and a word of signs and a sub-scale.

#include "quant/formats/grid.h"

namespace quern {

inline constexpr int8_t kIq2Levels[16] = {8, 25, 43, 0, 0, 0, 0, 0, -8, -25, -43};
inline constexpr auto kIq2XxsGrid = spread_points(kIq2XxsPoints, 2);

inline int iq2_xxs_point(const uint8_t* block, int run) { return block[2 + 8 * (run >> 2) + (run & 3)]; }
inline uint32_t iq2_xxs_codes(const uint8_t* block, int quad) {
  return signs_below_sub_scale(block + 6 + (quad & ~7), quad);
}
inline GroupScales iq2_xxs_scales(const uint8_t* block, int group) {
  return scale_and_sub_scale(block, 2 * (block[9 + 8 * group] >> 4) + 1);
}

inline constexpr Format kIQ2_XXS{
    .name = "IQ2_XXS",
    .gguf_id = 16,
    .block_weights = 256,
    .block_bytes = 66,
    .coding = grid_coding({.code_bits = 1,
                           .levels = kIq2Levels,
                           .grid = kIq2XxsGrid,
                           .run_weights = 8,
                           .unit = 0.125F,
                           .sub_scale_bits = 4}),
    .codes = iq2_xxs_codes,
    .scales = iq2_xxs_scales,
    .point = iq2_xxs_point,
};

}  // namespace quern
