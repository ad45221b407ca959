#pragma once

// Q6_K: 128 bytes of nibbles, 64 bytes of top bit pairs, 16 signed sub-scales, then an F16 scale.

#include "quant/formats/q2_k.h"

namespace quern {

/// Each half of the block has 64 bytes of nibbles, low ones first, and 32 bytes of bit pairs, lowest first.
inline uint32_t q6_k_codes(const uint8_t* block, int quad) {
  const int side = quad >> 5;
  const uint32_t low = byte_fields(block + 64 * side + 4 * (quad & 15), (quad & 16) >> 2, 4);
  const uint32_t high = halved_bit_pairs(block + 128, quad);
  return low | high << 4;
}

inline GroupScales q6_k_scales(const uint8_t* block, int group) {
  return scale_and_sub_scale(block + 208, (block[192 + group] ^ 128) - 128);
}

inline constexpr Format kQ6_K{
    .name = "Q6_K",
    .gguf_id = 14,
    .block_weights = 256,
    .block_bytes = 210,
    .coding = {.code_bits = 6, .zero = 32, .group_weights = 16, .sub_scale_bits = 8, .least_sub_scale = -128},
    .codes = q6_k_codes,
    .scales = q6_k_scales,
};

}  // namespace quern
