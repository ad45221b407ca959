#pragma once

// IQ2_S: an F16 scale, the points' 32 low bytes, 32 bytes of signs, the points' top bit pairs, then 16 nibbles of
// sub-scales.

#include "quant/formats/iq2_xxs.h"

namespace quern {

inline constexpr auto kIq2SGrid = spread_points(kIq2SPoints, 2);

inline int iq2_s_point(const uint8_t* block, int run) {
  return block[2 + run] | (block[66 + (run >> 2)] >> 2 * (run & 3) & 3) << 8;
}
inline uint32_t iq2_s_codes(const uint8_t* block, int quad) { return spread_nibble(nibble(block + 34, quad)); }
inline GroupScales iq2_s_scales(const uint8_t* block, int group) {
  return scale_and_sub_scale(block, 2 * nibble(block + 74, group) + 1);
}

inline constexpr Format kIQ2_S{
    .name = "IQ2_S",
    .gguf_id = 22,
    .block_weights = 256,
    .block_bytes = 82,
    .coding = grid_coding({.code_bits = 1,
                           .levels = kIq2Levels,
                           .grid = kIq2SGrid,
                           .run_weights = 8,
                           .group_weights = 16,
                           .unit = 0.125F,
                           .sub_scale_bits = 4}),
    .codes = iq2_s_codes,
    .scales = iq2_s_scales,
    .point = iq2_s_point,
};

}  // namespace quern
