#pragma once

// Q2_K: 16 bytes that each hold a sub-scale and a sub-offset, 64 bytes of bit pairs, then an F16 scale and negated
// offset.

#include "quant/formats/common.h"

namespace quern {

/// Each half of the block has 32 bytes, whose lowest bit pairs come first.
inline uint32_t halved_bit_pairs(const uint8_t* bytes, int quad) {
  return byte_fields(bytes + 32 * (quad >> 5) + 4 * (quad & 7), (quad & 24) >> 2, 2);
}

inline uint32_t q2_k_codes(const uint8_t* block, int quad) { return halved_bit_pairs(block + 16, quad); }

inline GroupScales q2_k_scales(const uint8_t* block, int group) {
  const GroupScales scales = {load_u16(block + 80), (uint16_t)(load_u16(block + 82) ^ 0x8000), block[group] & 15,
                              block[group] >> 4};
  return scales;
}

inline constexpr Format kQ2_K{
    .name = "Q2_K",
    .gguf_id = 10,
    .block_weights = 256,
    .block_bytes = 84,
    .coding = {.code_bits = 2, .group_weights = 16, .has_offset = true, .sub_scale_bits = 4},
    .codes = q2_k_codes,
    .scales = q2_k_scales,
};

}  // namespace quern
