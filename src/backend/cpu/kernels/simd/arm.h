#pragma once

// What all tiers of 64-bit Arm share.

#include <arm_neon.h>

#define QUERN_LANES 4
#include "backend/cpu/kernels/simd/types.h"

namespace quern::cpu::QUERN_TIER {

constexpr int kRegisters = 32;
constexpr int kLargestWordTable = 0;
constexpr bool kHasByteDots = false;
constexpr bool kHasWordProducts = false;

QUERN_INLINE F32 fma(F32 a, F32 b, F32 c) { return vfmaq_f32(c, a, b); }
QUERN_INLINE F32 max(F32 a, F32 b) { return a > b ? a : b; }
QUERN_INLINE F32 min(F32 a, F32 b) { return a < b ? a : b; }
QUERN_INLINE F32 from_half(U16 halves) { return vcvt_f32_f16(vreinterpret_f16_u16(halves)); }
QUERN_INLINE U16 to_half(F32 x) { return vreinterpret_u16_f16(vcvt_f16_f32(x)); }
QUERN_INLINE U32 widen(U16 x) { return vmovl_u16(x); }
QUERN_INLINE U16 narrow_to_words(I32 x) { return as<U16>(vmovn_s32(x)); }
QUERN_INLINE int8x16_t bytes_of(auto vector) { return as<int8x16_t>(vector); }

QUERN_INLINE I32 widen_signed(I8 x) {
  return vmovl_s16(vget_low_s16(vmovl_s8(as<int8x8_t>(vdup_n_s32(as<int32_t>(x))))));
}

QUERN_INLINE I8 narrow(I32 x) { return as<I8>(as<I32>(vqtbl1q_s8(bytes_of(x), as<uint8x16_t>(splat(0x0c080400))))[0]); }

QUERN_INLINE U32 look_up(const ByteTable& table, U32 indices) {
  return as<U32>(vqtbl1q_u8(load<uint8x16_t>(&table), as<uint8x16_t>(indices)));
}

QUERN_INLINE U32 gather(const uint32_t* table, U32 i) {
  return U32{table[i[0]], table[i[1]], table[i[2]], table[i[3]]};
}

QUERN_INLINE I32 add_word_products(I32 sums, I32 a, I32 b) {
  const auto x = as<int16x8_t>(a);
  const auto y = as<int16x8_t>(b);
  return sums + vpaddq_s32(vmull_s16(vget_low_s16(x), vget_low_s16(y)), vmull_high_s16(x, y));
}

}  // namespace quern::cpu::QUERN_TIER
