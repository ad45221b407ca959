#pragma once

// Q5_K: Q4_K with 32 bytes of fifth bits before the nibbles. Bit g of each belongs to group g.

#include "quant/formats/q4_k.h"

namespace quern {

inline uint32_t q5_k_codes(const uint8_t* block, int quad) {
  return paired_group_nibbles(block + 48, quad) | byte_fields(block + 16 + 4 * (quad & 7), quad >> 3, 1) << 4;
}
inline GroupScales q5_k_scales(const uint8_t* block, int group) { return q4_k_scales(block, group); }

inline constexpr Format kQ5_K{
    .name = "Q5_K",
    .gguf_id = 13,
    .block_weights = 256,
    .block_bytes = 176,
    .coding = {.code_bits = 5, .has_offset = true, .sub_scale_bits = 6},
    .codes = q5_k_codes,
    .scales = q5_k_scales,
};

}  // namespace quern
