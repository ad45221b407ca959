#pragma once

// IQ4_XS: an F16 scale, the sub-scales' top bit pairs in 2 bytes and their nibbles in 4, then 8 groups as in IQ4_NL.

#include "quant/formats/iq4_nl.h"

namespace quern {

inline uint32_t iq4_xs_codes(const uint8_t* block, int quad) {
  return split_nibbles(block + 8 + 16 * (quad >> 3), quad & 7);
}

inline GroupScales iq4_xs_scales(const uint8_t* block, int group) {
  return scale_and_sub_scale(block, (nibble(block + 4, group) | (load_u16(block + 2) >> 2 * group & 3) << 4) - 32);
}

inline constexpr Format kIQ4_XS{
    .name = "IQ4_XS",
    .gguf_id = 23,
    .block_weights = 256,
    .block_bytes = 136,
    .coding = {.code_bits = 4, .levels = kIq4Levels, .sub_scale_bits = 6, .least_sub_scale = -32},
    .codes = iq4_xs_codes,
    .scales = iq4_xs_scales,
};

}  // namespace quern
