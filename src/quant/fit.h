#pragma once

// Chooses a block's numbers so that its squared error is small. How they lie in bytes is left to encode().

#include <array>
#include <span>

#include "quant/formats/common.h"

namespace quern {

/// In the terms of formats/common.h.
struct FittedBlock {
  static constexpr int kMostGroups = 16;

  uint16_t scale;
  uint16_t offset;
  std::array<int, kMostGroups> sub_scales;
  std::array<int, kMostGroups> sub_offsets;
  std::array<uint8_t, 256> codes;
};

/// For a coding with evenly spaced levels and F16 scales.
FittedBlock fit_block(const Coding& coding, std::span<const float> weights);

/// The first of the weights with the largest magnitude, or +0.
float extreme(std::span<const float> weights);

}  // namespace quern
