#pragma once

// IQ3_S: an F16 scale, the points' 64 low bytes and their top bits, 32 bytes of signs, then 8 nibbles of sub-scales.

#include "quant/formats/grid.h"

namespace quern {

inline constexpr int8_t kIq3SLevels[16] = {1, 3, 5, 7, 9, 11, 13, 15, -1, -3, -5, -7, -9, -11, -13, -15};
inline constexpr auto kIq3SGrid = spread_points(kIq3SPoints, 3);

inline int iq3_s_point(const uint8_t* block, int run) {
  return block[2 + run] | (block[66 + (run >> 3)] >> (run & 7) & 1) << 8;
}
inline uint32_t iq3_s_codes(const uint8_t* block, int quad) { return spread_nibble(nibble(block + 74, quad)); }
inline GroupScales iq3_s_scales(const uint8_t* block, int group) {
  return scale_and_sub_scale(block, 2 * nibble(block + 106, group) + 1);
}

inline constexpr Format kIQ3_S{
    .name = "IQ3_S",
    .gguf_id = 21,
    .block_weights = 256,
    .block_bytes = 110,
    .coding =
        grid_coding({.code_bits = 1, .levels = kIq3SLevels, .grid = kIq3SGrid, .run_weights = 4, .sub_scale_bits = 4}),
    .codes = iq3_s_codes,
    .scales = iq3_s_scales,
    .point = iq3_s_point,
};

}  // namespace quern
