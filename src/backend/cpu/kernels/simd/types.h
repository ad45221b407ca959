#pragma once

// The vector types of a tier. Its header sets QUERN_LANES first. Ordinary operators work on them lane by lane.

#include <cstdint>

#define QUERN_INLINE [[gnu::always_inline]] inline
#define QUERN_UNROLLED_FOR(...) _Pragma("GCC unroll 64") for (__VA_ARGS__)

namespace quern::cpu::QUERN_TIER {

constexpr int kLanes = QUERN_LANES;

using F32 = float __attribute__((vector_size(4 * kLanes)));
using I32 = int32_t __attribute__((vector_size(4 * kLanes)));
using U32 = uint32_t __attribute__((vector_size(4 * kLanes)));
using I16Pairs = int16_t __attribute__((vector_size(4 * kLanes)));
using U8Quads = uint8_t __attribute__((vector_size(4 * kLanes)));
using U16 = uint16_t __attribute__((vector_size(2 * kLanes)));
using I8 = int8_t __attribute__((vector_size(kLanes)));

struct alignas(16) ByteTable {
  uint8_t bytes[16];
};

/// Defined by the tiers whose kLargestWordTable is not 0.
template <int Size>
QUERN_INLINE U32 look_up_words(const uint16_t* table, U32 pairs);

/// Defined by the tiers whose kPanelRows is not 0.
QUERN_INLINE I32 add_panel_products(I32 sums, U32 weights, I32 inputs, int step);

/// The same bits as another type.
template <class To, class From>
QUERN_INLINE To as(From from) {
  return __builtin_bit_cast(To, from);
}

template <class Vector>
QUERN_INLINE Vector load(const void* source) {
  Vector vector;
  __builtin_memcpy(&vector, source, sizeof vector);
  return vector;
}

template <class Vector>
QUERN_INLINE void store(void* target, Vector vector) {
  __builtin_memcpy(target, &vector, sizeof vector);
}

QUERN_INLINE F32 splat(float value) { return value - F32{}; }
QUERN_INLINE I32 splat(int32_t value) { return value - I32{}; }

}  // namespace quern::cpu::QUERN_TIER
