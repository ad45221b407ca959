#pragma once

// Q4_0: an F16 scale, then 16 bytes of nibbles.

#include "quant/formats/common.h"

namespace quern {

inline uint32_t q4_0_codes(const uint8_t* block, int quad) { return split_nibbles(block + 2, quad); }
inline GroupScales q4_0_scales(const uint8_t* block, int group) { return leading_scales(block, group, 0); }

inline constexpr Format kQ4_0{
    .name = "Q4_0",
    .gguf_id = 2,
    .block_weights = 32,
    .block_bytes = 18,
    .coding = {.code_bits = 4, .zero = 8},
    .codes = q4_0_codes,
    .scales = q4_0_scales,
};

}  // namespace quern
