#pragma once

// IQ3_XXS: an F16 scale, 64 bytes of points, then for each 32 weights a word of signs and a sub-scale.

#include "quant/formats/grid.h"

namespace quern {

inline constexpr int8_t kIq3XxsLevels[16] = {4, 12, 20, 28, 36, 44, 52, 62, -4, -12, -20, -28, -36, -44, -52, -62};
inline constexpr auto kIq3XxsGrid = spread_points(kIq3XxsPoints, 3);

inline int iq3_xxs_point(const uint8_t* block, int run) { return block[2 + run]; }
inline uint32_t iq3_xxs_codes(const uint8_t* block, int quad) {
  return signs_below_sub_scale(block + 66 + 4 * (quad >> 3), quad);
}
inline GroupScales iq3_xxs_scales(const uint8_t* block, int group) {
  return scale_and_sub_scale(block, 2 * (block[69 + 4 * group] >> 4) + 1);
}

inline constexpr Format kIQ3_XXS{
    .name = "IQ3_XXS",
    .gguf_id = 18,
    .block_weights = 256,
    .block_bytes = 98,
    .coding = grid_coding({.code_bits = 1,
                           .levels = kIq3XxsLevels,
                           .grid = kIq3XxsGrid,
                           .run_weights = 4,
                           .unit = 0.25F,
                           .sub_scale_bits = 4}),
    .codes = iq3_xxs_codes,
    .scales = iq3_xxs_scales,
    .point = iq3_xxs_point,
};

}  // namespace quern
