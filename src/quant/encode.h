#pragma once

#include <span>

#include "quant/formats.h"

namespace quern {

/// Stores finite `weights`, a whole number of blocks, in format.bytes(weights.size()) bytes. The format is F32, F16,
/// BF16, Q8_0 or Q4_0, and the bytes are those that ggml's reference quantizers give.
void encode(const Format& format, std::span<const float> weights, uint8_t* out);

/// The largest magnitude that encode() stores without overflow.
float largest_weight(const Format& format);

}  // namespace quern
