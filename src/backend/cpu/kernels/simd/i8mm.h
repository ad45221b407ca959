#pragma once

// Arm with `smmla`, as from Cortex-A510 and A710, Neoverse V1 and N2, Oryon and Apple's M2.

#include "backend/cpu/kernels/simd/signed_dot.h"

namespace quern::cpu::QUERN_TIER {

constexpr int kPanelRows = 2;

QUERN_INLINE I32 add_panel_products(I32 sums, U32 weights, I32 inputs, int /*step*/) {
  asm("smmla %0.4s, %1.16b, %2.16b" : "+w"(sums) : "w"(inputs), "w"(weights));
  return sums;
}

}  // namespace quern::cpu::QUERN_TIER
