#pragma once

// AVX-512 with VNNI.

#include <immintrin.h>

#define QUERN_LANES 16
#include "backend/cpu/kernels/simd/types.h"

namespace quern::cpu::QUERN_TIER {

constexpr int kRegisters = 32;
constexpr int kPanelRows = 0;
constexpr bool kHasByteDots = true;
constexpr bool kHasWordProducts = true;

QUERN_INLINE F32 fma(F32 a, F32 b, F32 c) { return _mm512_fmadd_ps(a, b, c); }

// The masked forms with every lane set compile to the plain instructions, whose intrinsics g++ 12 wrongly warns about.
QUERN_INLINE F32 max(F32 a, F32 b) { return _mm512_maskz_max_ps(0xffff, a, b); }
QUERN_INLINE F32 min(F32 a, F32 b) { return _mm512_maskz_min_ps(0xffff, a, b); }
QUERN_INLINE F32 from_half(U16 halves) { return _mm512_maskz_cvtph_ps(0xffff, as<__m256i>(halves)); }
QUERN_INLINE U16 to_half(F32 x) { return as<U16>(_mm512_maskz_cvtps_ph(0xffff, x, _MM_FROUND_TO_NEAREST_INT)); }
QUERN_INLINE U32 widen(U16 x) { return as<U32>(_mm512_maskz_cvtepu16_epi32(0xffff, as<__m256i>(x))); }
QUERN_INLINE I8 narrow(I32 x) { return as<I8>(_mm512_maskz_cvtepi32_epi8(0xffff, as<__m512i>(x))); }
QUERN_INLINE U16 narrow_to_words(I32 x) { return as<U16>(_mm512_maskz_cvtepi32_epi16(0xffff, as<__m512i>(x))); }
QUERN_INLINE I32 widen_signed(I8 x) { return as<I32>(_mm512_maskz_cvtepi8_epi32(0xffff, as<__m128i>(x))); }

QUERN_INLINE U32 look_up(const ByteTable& table, U32 indices) {
  return as<U32>(
      _mm512_shuffle_epi8(_mm512_maskz_broadcast_i32x4(0xffff, load<__m128i>(&table)), as<__m512i>(indices)));
}

QUERN_INLINE U32 gather(const uint32_t* table, U32 indices) {
  return as<U32>(_mm512_mask_i32gather_epi32(__m512i{}, 0xffff, as<__m512i>(indices), table, 4));
}

/// Past this, permutes cost more than gathers.
constexpr int kLargestWordTable = 1024;

template <int Size>
QUERN_INLINE U32 look_up_words(const uint16_t* table, U32 pairs) {
  const auto indices = as<__m512i>(pairs);
  if constexpr (Size == 64) {
    return as<U32>(_mm512_permutex2var_epi16(load<__m512i>(table), indices, load<__m512i>(table + 32)));
  } else {
    return as<U32>(_mm512_mask_blend_epi16(_mm512_test_epi16_mask(indices, _mm512_set1_epi16(Size / 2)),
                                           as<__m512i>(look_up_words<Size / 2>(table, pairs)),
                                           as<__m512i>(look_up_words<Size / 2>(table + Size / 2, pairs))));
  }
}

QUERN_INLINE I32 add_word_products(I32 sums, I32 a, I32 b) {
  asm("vpdpwssd %2, %1, %0" : "+v"(sums) : "v"(a), "v"(b));
  return sums;
}

struct VnniDot {
  static constexpr int kRunQuads = 8;
  static constexpr bool kTakesSignedBytes = false;

  QUERN_INLINE static I32 begin(I32 sums) { return sums; }
  QUERN_INLINE static I32 add(I32 run, U32 codes, I32 inputs) {
    // With the intrinsic, g++ 12 copies the accumulator on every use.
    asm("vpdpbusd %2, %1, %0" : "+v"(run) : "v"(codes), "v"(inputs));
    return run;
  }
  QUERN_INLINE static I32 end(I32 /*sums*/, I32 run) { return run; }
};

template <int CodeBits>
using Dot = VnniDot;

}  // namespace quern::cpu::QUERN_TIER
