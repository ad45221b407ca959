#pragma once

// Q5_0: an F16 scale, 4 bytes of fifth bits, then 16 bytes of nibbles.

#include "quant/formats/common.h"

namespace quern {

inline uint32_t q5_0_codes(const uint8_t* block, int quad) {
  return split_nibbles(block + 6, quad) | spread_nibble(nibble(block + 2, quad)) << 4;
}
inline GroupScales q5_0_scales(const uint8_t* block, int group) { return leading_scales(block, group, 0); }

inline constexpr Format kQ5_0{
    .name = "Q5_0",
    .gguf_id = 6,
    .block_weights = 32,
    .block_bytes = 22,
    .coding = {.code_bits = 5, .zero = 16},
    .codes = q5_0_codes,
    .scales = q5_0_scales,
};

}  // namespace quern
