#pragma once

// Q3_K: 32 bytes of third bits, 64 bytes of bit pairs as in Q2_K, 12 bytes of 6-bit sub-scales, then an F16 scale.

#include "quant/formats/q2_k.h"

namespace quern {

inline uint32_t q3_k_codes(const uint8_t* block, int quad) {
  return halved_bit_pairs(block + 32, quad) | byte_fields(block + 4 * (quad & 7), quad >> 3, 1) << 2;
}

/// 8 bytes of nibbles, low ones first, and 4 bytes of top bit pairs, lowest first.
inline GroupScales q3_k_scales(const uint8_t* block, int group) {
  const int low = block[96 + (group & 7)] >> (group & 8) / 2 & 15;
  const int high = block[104 + (group & 3)] >> (group & 12) / 2 & 3;
  return scale_and_sub_scale(block + 108, (low | high << 4) - 32);
}

inline constexpr Format kQ3_K{
    .name = "Q3_K",
    .gguf_id = 11,
    .block_weights = 256,
    .block_bytes = 110,
    .coding = {.code_bits = 3, .zero = 4, .group_weights = 16, .sub_scale_bits = 6, .least_sub_scale = -32},
    .codes = q3_k_codes,
    .scales = q3_k_scales,
};

}  // namespace quern
