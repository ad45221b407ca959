#pragma once

// Only the compiler's own vector operations, which it maps to whatever every CPU of the architecture has.

#include "base/half.h"

#define QUERN_LANES 4
#include "backend/cpu/kernels/simd/types.h"

namespace quern::cpu::QUERN_TIER {

constexpr int kRegisters = 16;
constexpr int kLargestWordTable = 0;
constexpr int kPanelRows = 0;
constexpr bool kHasByteDots = false;
constexpr bool kHasWordProducts = false;

QUERN_INLINE F32 fma(F32 a, F32 b, F32 c) { return a * b + c; }
QUERN_INLINE F32 max(F32 a, F32 b) { return a > b ? a : b; }
QUERN_INLINE F32 min(F32 a, F32 b) { return a < b ? a : b; }
QUERN_INLINE U32 widen(U16 x) { return __builtin_convertvector(x, U32); }
QUERN_INLINE I8 narrow(I32 x) { return __builtin_convertvector(x, I8); }
QUERN_INLINE U16 narrow_to_words(I32 x) { return __builtin_convertvector(x, U16); }
QUERN_INLINE I32 widen_signed(I8 x) { return __builtin_convertvector(x, I32); }
QUERN_INLINE U32 gather(const uint32_t* table, U32 i) {
  return U32{table[i[0]], table[i[1]], table[i[2]], table[i[3]]};
}

/// Inlined into unrolled loops, this would take minutes to compile.
[[gnu::noinline]] inline U32 look_up(const ByteTable& table, U32 indices) {
  auto bytes = as<ByteTable>(indices);
  for (uint8_t& byte : bytes.bytes) byte = table.bytes[byte];
  return as<U32>(bytes);
}

QUERN_INLINE I32 add_word_products(I32 sums, I32 a, I32 b) {
  return sums + (a << 16 >> 16) * (b << 16 >> 16) + (a >> 16) * (b >> 16);
}

/// half_to_float() on every lane.
QUERN_INLINE F32 from_half(U16 halves) {
  const U32 bits = widen(halves);
  const U32 not_finite = as<U32>((bits & 0x7c00) == 0x7c00) & 0x7f800000;
  return as<F32>(as<U32>(as<F32>((bits & 0x7fff) << 13) * 0x1p112F) | (bits & 0x8000) << 16 | not_finite);
}

QUERN_INLINE U16 to_half(F32 x) {
  return U16{float_to_half(x[0]), float_to_half(x[1]), float_to_half(x[2]), float_to_half(x[3])};
}

QUERN_INLINE I16Pairs even_bytes(I16Pairs x) { return x << 8 >> 8; }

QUERN_INLINE I16Pairs multiply_signed_pairs(U32 codes, I32 inputs) {
  const auto a = as<I16Pairs>(codes);
  const auto b = as<I16Pairs>(inputs);
  return even_bytes(a) * even_bytes(b) + (a >> 8) * (b >> 8);
}

/// Unsigned codes are all below 128.
QUERN_INLINE I16Pairs multiply_pairs(U32 codes, I32 inputs) { return multiply_signed_pairs(codes, inputs); }

QUERN_INLINE I32 widen_pairs(I16Pairs pairs) { return (as<I32>(pairs) << 16 >> 16) + (as<I32>(pairs) >> 16); }

QUERN_INLINE I32 in_register(I32 x) { return x; }

}  // namespace quern::cpu::QUERN_TIER

#include "backend/cpu/kernels/simd/pairwise_dot.h"
