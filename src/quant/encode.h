#pragma once

#include <optional>
#include <span>

#include "quant/formats.h"

namespace quern {

/// Stores finite `weights`, a whole number of blocks, in format.bytes(weights.size()) bytes. For F32, F16, BF16,
/// Q8_0 and Q4_0 the bytes are those that ggml's reference quantizers give. For Q5_0, Q5_1, Q4_K, Q5_K and Q6_K they
/// come from a search for the least squared error. Any other format fails.
void encode(const Format& format, std::span<const float> weights, uint8_t* out);

/// The magnitude up to which encode() stores weights without overflow.
float largest_weight(const Format& format);

/// The first of `weights` that is too large for encode(), or not a number.
std::optional<float> first_misfit(const Format& format, std::span<const float> weights);

}  // namespace quern
