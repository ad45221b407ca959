#pragma once

// Q4_K: an F16 scale and negated offset, 12 bytes of 6-bit sub-scales and sub-offsets, then 128 bytes of nibbles.

#include "quant/formats/common.h"

namespace quern {

/// Each run of 32 bytes holds one group in its low nibbles and the next group in its high nibbles.
inline uint32_t paired_group_nibbles(const uint8_t* bytes, int quad) {
  return byte_fields(bytes + 32 * (quad >> 4) + 4 * (quad & 7), (quad & 8) >> 1, 4);
}

inline uint32_t q4_k_codes(const uint8_t* block, int quad) { return paired_group_nibbles(block + 16, quad); }

/// Groups 0 to 3 have the low 6 bits of bytes 0 to 7. Groups 4 to 7 have the nibbles of bytes 8 to 11, topped up
/// with the 2 bits that the first groups leave.
inline GroupScales q4_k_scales(const uint8_t* block, int group) {
  const uint8_t* six = block + 4 + (group & 3);
  GroupScales scales = {load_u16(block), (uint16_t)(load_u16(block + 2) ^ 0x8000), six[0] & 63, six[4] & 63};
  if (group >= 4) {
    scales.sub_scale = (six[8] & 15) | (six[0] >> 6) << 4;
    scales.sub_offset = six[8] >> 4 | (six[4] >> 6) << 4;
  }
  return scales;
}

inline constexpr Format kQ4_K{
    .name = "Q4_K",
    .gguf_id = 12,
    .block_weights = 256,
    .block_bytes = 144,
    .coding = {.code_bits = 4, .has_offset = true, .sub_scale_bits = 6},
    .codes = q4_k_codes,
    .scales = q4_k_scales,
};

}  // namespace quern
