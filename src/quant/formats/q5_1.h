#pragma once

// Q5_1: an F16 scale and offset, 4 bytes of fifth bits, then 16 bytes of nibbles.

#include "quant/formats/common.h"

namespace quern {

inline uint32_t q5_1_codes(const uint8_t* block, int quad) {
  return split_nibbles(block + 8, quad) | spread_nibble(nibble(block + 4, quad)) << 4;
}
inline GroupScales q5_1_scales(const uint8_t* block, int group) { return leading_scales(block, group, 1); }

inline constexpr Format kQ5_1{
    .name = "Q5_1",
    .gguf_id = 7,
    .block_weights = 32,
    .block_bytes = 24,
    .coding = {.code_bits = 5, .has_offset = true},
    .codes = q5_1_codes,
    .scales = q5_1_scales,
};

}  // namespace quern
