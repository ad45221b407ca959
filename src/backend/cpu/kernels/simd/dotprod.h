#pragma once

// Arm with `sdot`, as from Cortex-A55 and A75, Neoverse N1 and Apple's M1.

#include "backend/cpu/kernels/simd/signed_dot.h"

namespace quern::cpu::QUERN_TIER {

constexpr int kPanelRows = 1;

QUERN_INLINE I32 add_panel_products(I32 sums, U32 weights, I32 inputs, int step) {
  return Dot<8>::add_lane(sums, weights, inputs, step % 4);
}

}  // namespace quern::cpu::QUERN_TIER
