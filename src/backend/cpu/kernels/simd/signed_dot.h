#pragma once

// Dot for the Arm tiers that have `sdot`.

#include "backend/cpu/kernels/simd/arm.h"

namespace quern::cpu::QUERN_TIER {

template <int CodeBits>
struct Dot {
  static constexpr int kRunQuads = 8;
  static constexpr bool kTakesSignedBytes = CodeBits == 8;

  QUERN_INLINE static I32 begin(I32 sums) { return sums; }
  QUERN_INLINE static I32 add(I32 run, U32 codes, I32 inputs) {
    return vdotq_s32(run, bytes_of(codes), bytes_of(inputs));
  }
  QUERN_INLINE static I32 add_lane(I32 run, U32 codes, I32 inputs, int lane) {
    // With the intrinsic, g++ 12 copies accumulators. The lane is a constant once the loops are unrolled.
    asm("sdot %0.4s, %1.16b, %2.4b[%c3]" : "+w"(run) : "w"(codes), "w"(inputs), "i"(lane));
    return run;
  }
  QUERN_INLINE static I32 end(I32 /*sums*/, I32 run) { return run; }
};

}  // namespace quern::cpu::QUERN_TIER
