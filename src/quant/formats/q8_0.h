#pragma once

// Q8_0: an F16 scale, then 32 signed bytes.

#include "quant/formats/common.h"

namespace quern {

inline uint32_t q8_0_codes(const uint8_t* block, int quad) { return load_u32(block + 2 + 4 * quad) ^ 0x80808080U; }
inline GroupScales q8_0_scales(const uint8_t* block, int group) { return leading_scales(block, group, 0); }

inline constexpr Format kQ8_0{
    .name = "Q8_0",
    .gguf_id = 8,
    .block_weights = 32,
    .block_bytes = 34,
    .coding = {.code_bits = 8, .zero = 128},
    .codes = q8_0_codes,
    .scales = q8_0_scales,
};

}  // namespace quern
