#pragma once

// Q4_1: an F16 scale and offset, then 16 bytes of nibbles.

#include "quant/formats/common.h"

namespace quern {

inline uint32_t q4_1_codes(const uint8_t* block, int quad) { return split_nibbles(block + 4, quad); }
inline GroupScales q4_1_scales(const uint8_t* block, int group) { return leading_scales(block, group, 1); }

inline constexpr Format kQ4_1{
    .name = "Q4_1",
    .gguf_id = 3,
    .block_weights = 32,
    .block_bytes = 20,
    .coding = {.code_bits = 4, .has_offset = true},
    .codes = q4_1_codes,
    .scales = q4_1_scales,
};

}  // namespace quern
