#pragma once

// What every 64-bit Arm CPU has.

#include "backend/cpu/kernels/simd/arm.h"

namespace quern::cpu::QUERN_TIER {

/// Each byte's products add up in 16 bits of their own, so 127 * the largest code * kRunQuads is below 2^15.
template <int CodeBits>
struct Dot {
  static constexpr int kRunQuads = CodeBits <= 5 ? 8 : CodeBits == 6 ? 4 : 2;
  static constexpr bool kTakesSignedBytes = CodeBits == 8;

  struct Run {
    int16x8_t low;
    int16x8_t high;
  };

  QUERN_INLINE static Run begin(I32 /*sums*/) { return {vdupq_n_s16(0), vdupq_n_s16(0)}; }
  QUERN_INLINE static Run add(Run run, U32 codes, I32 inputs) {
    return {vmlal_s8(run.low, vget_low_s8(bytes_of(codes)), vget_low_s8(bytes_of(inputs))),
            vmlal_high_s8(run.high, bytes_of(codes), bytes_of(inputs))};
  }
  QUERN_INLINE static I32 end(I32 sums, Run run) {
    return sums + vpaddq_s32(vpaddlq_s16(run.low), vpaddlq_s16(run.high));
  }
};

constexpr int kPanelRows = 0;

}  // namespace quern::cpu::QUERN_TIER
