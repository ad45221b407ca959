#pragma once

// IQ4_NL: Q4_0 with levels that lie closer together near 0.

#include "quant/formats/q4_0.h"

namespace quern {

inline constexpr int8_t kIq4Levels[16] = {-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113};

inline uint32_t iq4_nl_codes(const uint8_t* block, int quad) { return q4_0_codes(block, quad); }
inline GroupScales iq4_nl_scales(const uint8_t* block, int group) { return q4_0_scales(block, group); }

inline constexpr Format kIQ4_NL{
    .name = "IQ4_NL",
    .gguf_id = 20,
    .block_weights = 32,
    .block_bytes = 18,
    .coding = {.code_bits = 4, .levels = kIq4Levels},
    .codes = iq4_nl_codes,
    .scales = iq4_nl_scales,
};

}  // namespace quern
