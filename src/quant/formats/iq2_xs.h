#pragma once

// IQ2_XS: an F16 scale, for each 8 weights 9 bits of point and 7 of signs, then 16 nibbles of sub-scales.

#include "quant/formats/iq2_xxs.h"

namespace quern {

inline constexpr auto kIq2XsGrid = spread_points(kIq2XsPoints, 2);

inline int iq2_xs_point(const uint8_t* block, int run) { return load_u16(block + 2 + 2 * run) & 511; }
inline uint32_t iq2_xs_codes(const uint8_t* block, int quad) {
  return even_signs(block[3 + (quad & ~1)] >> 1, quad & 1);
}
inline GroupScales iq2_xs_scales(const uint8_t* block, int group) {
  return scale_and_sub_scale(block, 2 * nibble(block + 66, group) + 1);
}

inline constexpr Format kIQ2_XS{
    .name = "IQ2_XS",
    .gguf_id = 17,
    .block_weights = 256,
    .block_bytes = 74,
    .coding = grid_coding({.code_bits = 1,
                           .levels = kIq2Levels,
                           .grid = kIq2XsGrid,
                           .run_weights = 8,
                           .group_weights = 16,
                           .unit = 0.125F,
                           .sub_scale_bits = 4}),
    .codes = iq2_xs_codes,
    .scales = iq2_xs_scales,
    .point = iq2_xs_point,
};

}  // namespace quern
