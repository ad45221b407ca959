#pragma once

// IQ1_M: the 32 low bytes of points as in IQ1_S and their top nibbles, then 4 times 16 bits that each hold four 3-bit
// sub-scales and a nibble of the F16 scale.

#include "quant/formats/iq1_s.h"

namespace quern {

inline int iq1_m_point(const uint8_t* block, int run) { return block[run] | nibble(block + 32, run) << 8; }

inline GroupScales iq1_m_scales(const uint8_t* block, int group) {
  const uint16_t scale = block[49] >> 4 | (block[51] & 0xf0) | (block[53] & 0xf0) << 4 | (block[55] & 0xf0) << 8;
  const GroupScales scales = {scale, 0, 2 * (load_u16(block + 48 + 2 * (group >> 2)) >> 3 * (group & 3) & 7) + 1, 0};
  return scales;
}

inline constexpr Format kIQ1_M{
    .name = "IQ1_M",
    .gguf_id = 29,
    .block_weights = 256,
    .block_bytes = 56,
    .coding = grid_coding({.levels = kIq1Levels,
                           .grid = kIq1Grid,
                           .run_weights = 8,
                           .group_weights = 16,
                           .unit = 0.125F,
                           .sub_scale_bits = 4}),
    .scales = iq1_m_scales,
    .point = iq1_m_point,
};

}  // namespace quern
