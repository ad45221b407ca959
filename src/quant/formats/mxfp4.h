#pragma once

// MXFP4: a power of two in one byte, then 16 bytes of 4-bit floats.

#include "quant/formats/common.h"

namespace quern {

/// Twice the values of the E2M1 floats.
inline constexpr int8_t kMxfp4Levels[16] = {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};

inline uint32_t mxfp4_codes(const uint8_t* block, int quad) { return split_nibbles(block + 1, quad); }

inline GroupScales mxfp4_scales(const uint8_t* block, int group) {
  (void)group;
  const GroupScales scales = {block[0], 0, 1, 0};
  return scales;
}

inline constexpr Format kMXFP4{
    .name = "MXFP4",
    .gguf_id = 39,
    .block_weights = 32,
    .block_bytes = 17,
    .coding = {.code_bits = 4, .levels = kMxfp4Levels, .scale_is_exponent = true, .unit = 0.5F},
    .codes = mxfp4_codes,
    .scales = mxfp4_scales,
};

}  // namespace quern
