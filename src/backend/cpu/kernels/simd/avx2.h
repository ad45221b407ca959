#pragma once

// AVX2 with FMA and F16C.

#include <immintrin.h>

#define QUERN_LANES 8
#include "backend/cpu/kernels/simd/types.h"

namespace quern::cpu::QUERN_TIER {

constexpr int kRegisters = 16;
constexpr int kLargestWordTable = 0;
constexpr int kPanelRows = 0;
constexpr bool kHasByteDots = false;
constexpr bool kHasWordProducts = true;

QUERN_INLINE F32 fma(F32 a, F32 b, F32 c) { return _mm256_fmadd_ps(a, b, c); }
QUERN_INLINE F32 max(F32 a, F32 b) { return _mm256_max_ps(a, b); }
QUERN_INLINE F32 min(F32 a, F32 b) { return _mm256_min_ps(a, b); }
QUERN_INLINE F32 from_half(U16 halves) { return _mm256_cvtph_ps(as<__m128i>(halves)); }
QUERN_INLINE U16 to_half(F32 x) { return as<U16>(_mm256_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT)); }
QUERN_INLINE U32 widen(U16 x) { return as<U32>(_mm256_cvtepu16_epi32(as<__m128i>(x))); }
QUERN_INLINE I32 widen_signed(I8 x) { return as<I32>(_mm256_cvtepi8_epi32(_mm_cvtsi64_si128(as<int64_t>(x)))); }

QUERN_INLINE U16 narrow_to_words(I32 x) {
  return as<U16>(_mm_packs_epi32(_mm256_castsi256_si128(as<__m256i>(x)), _mm256_extracti128_si256(as<__m256i>(x), 1)));
}

QUERN_INLINE I8 narrow(I32 x) {
  const auto words = as<__m128i>(narrow_to_words(x));
  return as<I8>(_mm_cvtsi128_si64(_mm_packs_epi16(words, words)));
}

QUERN_INLINE U32 look_up(const ByteTable& table, U32 indices) {
  return as<U32>(_mm256_shuffle_epi8(_mm256_broadcastsi128_si256(load<__m128i>(&table)), as<__m256i>(indices)));
}

/// Not by vpgatherdd, which is microcode on many CPUs of this tier, and which qemu 7 gets wrong for indices in ymm4.
QUERN_INLINE U32 gather(const uint32_t* table, U32 i) {
  return U32{table[i[0]], table[i[1]], table[i[2]], table[i[3]], table[i[4]], table[i[5]], table[i[6]], table[i[7]]};
}

QUERN_INLINE I16Pairs multiply_pairs(U32 codes, I32 inputs) {
  return as<I16Pairs>(_mm256_maddubs_epi16(as<__m256i>(codes), as<__m256i>(inputs)));
}

QUERN_INLINE I16Pairs multiply_signed_pairs(U32 codes, I32 inputs) {
  const auto signed_codes = as<__m256i>(codes);
  return multiply_pairs(as<U32>(_mm256_abs_epi8(signed_codes)),
                        as<I32>(_mm256_sign_epi8(as<__m256i>(inputs), signed_codes)));
}

QUERN_INLINE I32 widen_pairs(I16Pairs pairs) {
  return as<I32>(_mm256_madd_epi16(as<__m256i>(pairs), _mm256_set1_epi16(1)));
}

/// Keeps the compiler from regrouping a chain of integer sums, which would need more registers than there are.
QUERN_INLINE I32 in_register(I32 x) {
  asm("" : "+x"(x));
  return x;
}

QUERN_INLINE I32 add_word_products(I32 sums, I32 a, I32 b) {
  return in_register(sums + as<I32>(_mm256_madd_epi16(as<__m256i>(a), as<__m256i>(b))));
}

}  // namespace quern::cpu::QUERN_TIER

#include "backend/cpu/kernels/simd/pairwise_dot.h"
