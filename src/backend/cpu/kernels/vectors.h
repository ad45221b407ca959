#pragma once

// What all kernels build on: the tier's own header, and what can be said once in terms of it.
//
// A tier's header gives:
// - fma, and max and min, which return their second operand if either is NaN;
// - conversions between lane widths, where what is narrowed fits as a signed number;
// - look_up for each byte and gather for each lane, and for tables of up to kLargestWordTable 16-bit words,
//   look_up_words for each word;
// - add_word_products, which adds to each lane the products of its two signed 16-bit words. kHasWordProducts says
//   whether that beats fma;
// - Dot<CodeBits>, which adds to each lane the products of its four code bytes with four signed input bytes:
//   sums = end(sums, add(... add(begin(sums), codes, inputs) ...)), with at most kRunQuads adds in a run. The codes
//   are unsigned unless it says otherwise. kHasByteDots says whether one instruction does that for any unsigned
//   bytes. An add_lane(), if there is one, takes its four inputs from one lane;
// - kPanelRows, and unless that is 0, add_panel_products, which is one step of a PanelProduct.
//
// Everything here lives in the tier's namespace or is inlined, and kernels keep out of the standard library: the
// linker keeps one copy of a shared inline function, and that copy might use this tier's instructions.

#include <type_traits>
#include <utility>

#include "backend/cpu/kernel_table.h"
#include QUERN_TIER_HEADER

namespace quern::cpu::QUERN_TIER {

QUERN_INLINE constexpr int at_most(int limit, int value) { return value < limit ? value : limit; }

/// Calls `use` with `value`, which is 1 to Max, as a compile-time constant.
template <int Max, class Use>
QUERN_INLINE void with_constant(int value, const Use& use) {
  if constexpr (Max > 1) {
    if (value < Max) return with_constant<Max - 1>(value, use);
  }
  use(std::integral_constant<int, Max>{});
}

/// Calls `use(first, size)` over 0 to count in tiles of Max and one smaller, with `size` a compile-time constant.
template <int Max, class Use>
QUERN_INLINE void for_each_tile(int count, const Use& use) {
  for (int first = 0; first < count; first += Max) {
    with_constant<Max>(count - first, [&](auto size) { use(first, size); });
  }
}

/// Touches only the first `count` values if that is less than a vector. The other lanes are 0.
QUERN_INLINE F32 load_up_to(int count, const float* source) {
  if (count >= kLanes) [[likely]]
    return load<F32>(source);
  float lanes[kLanes] = {};
  for (int i = 0; i < count; ++i) lanes[i] = source[i];
  return load<F32>(lanes);
}

QUERN_INLINE void store_up_to(int count, float* target, F32 vector) {
  if (count >= kLanes) [[likely]]
    return store(target, vector);
  float lanes[kLanes];
  store(lanes, vector);
  for (int i = 0; i < count; ++i) target[i] = lanes[i];
}

enum class Cache { kL1 = 3, kL2 = 2 };

template <Cache Into = Cache::kL1>
QUERN_INLINE void prefetch(const void* address) {
  __builtin_prefetch(address, 0, static_cast<int>(Into));
  asm volatile("");  // Otherwise g++ drops calls to a function that only prefetches, as having no effect.
}

/// Prefetches one of `Parts` even parts of `Bytes` bytes.
template <int Bytes, int Parts, Cache Into = Cache::kL1>
QUERN_INLINE void prefetch_part(const void* first, int part) {
  constexpr int kLines = (Bytes / kCacheLine + Parts - 1) / Parts;
  QUERN_UNROLLED_FOR (int line = 0; line < kLines; ++line) {
    prefetch<Into>(static_cast<const uint8_t*>(first) + (part * kLines + line) * kCacheLine);
  }
}

QUERN_INLINE F32 to_float(I32 x) { return __builtin_convertvector(x, F32); }
QUERN_INLINE F32 from_bfloat(U16 x) { return as<F32>(widen(x) << 16); }
QUERN_INLINE F32 abs(F32 x) { return as<F32>(as<U32>(x) & 0x7fffffff); }

QUERN_INLINE U32 add_bytes(U32 a, I32 b) { return as<U32>(as<U8Quads>(a) + as<U8Quads>(b)); }

QUERN_INLINE F32 square_root(F32 x) {
  for (int lane = 0; lane < kLanes; ++lane) x[lane] = __builtin_sqrtf(x[lane]);
  return x;
}

QUERN_INLINE I32 lane_numbers() {
  return []<int... Lane>(std::integer_sequence<int, Lane...>) {
    return I32{Lane...};
  }(std::make_integer_sequence<int, kLanes>{});
}

/// Lane i of the result is lane i ^ Distance of x.
template <int Distance, class Vector>
QUERN_INLINE Vector swap_lanes(Vector x) {
  return [x]<int... Lane>(std::integer_sequence<int, Lane...>) {
    return __builtin_shufflevector(x, x, (Lane ^ Distance)...);
  }(std::make_integer_sequence<int, kLanes>{});
}

template <int Distance = kLanes / 2, class Vector, class Combine>
QUERN_INLINE auto fold_lanes(Vector x, const Combine& combine) {
  if constexpr (Distance == 0) {
    return x[0];
  } else {
    return fold_lanes<Distance / 2>(combine(x, swap_lanes<Distance>(x)), combine);
  }
}

template <class Vector>
QUERN_INLINE auto sum_of_lanes(Vector x) {
  return fold_lanes(x, [](Vector a, Vector b) { return a + b; });
}

QUERN_INLINE float max_of_lanes(F32 x) {
  return fold_lanes(x, [](F32 a, F32 b) { return max(a, b); });
}

/// Added to a float below 2^22 in size, it rounds that to an integer, which is then the low bits of the sum.
constexpr float kRounder = 0x1.8p23F;

QUERN_INLINE I32 rounded_product(F32 a, F32 b) { return as<I32>(fma(a, b, splat(kRounder))) - as<int32_t>(kRounder); }

constexpr float kLog2E = 1.44269504F;

/// 2^x with a relative error below 3e-7, for x up to 127. Below -125 it gives 2^-125.
QUERN_INLINE F32 exp2(F32 x) {
  x = max(splat(-125.0F), x);
  const F32 rounded = x + kRounder;
  const F32 fraction = x - (rounded - kRounder);
  F32 power = splat(0.00132647271F);
  power = fma(power, fraction, splat(0.00967151286F));
  power = fma(power, fraction, splat(0.0555073375F));
  power = fma(power, fraction, splat(0.240222421F));
  power = fma(power, fraction, splat(0.693146978F));
  power = fma(power, fraction, splat(1.0F));
  return power * as<F32>((as<U32>(rounded) << 23) + as<U32>(splat(1.0F)));
}

/// x * sigmoid(slope)
QUERN_INLINE F32 times_sigmoid(F32 x, F32 slope) { return x / (1 + exp2(min(splat(125.0F), slope * -kLog2E))); }

/// cap * tanh(x / cap)
QUERN_INLINE F32 capped(F32 x, float cap) { return times_sigmoid(splat(2 * cap), x * (2 / cap)) - cap; }

/// sums[r][v] += a[r * a_stride + k] * b(k, v), for k from 0 to depth in order.
template <int Rows, int Vectors, class Load>
QUERN_INLINE void add_products(F32 (&sums)[Rows][Vectors], const float* a, int64_t a_stride, int depth, const Load& b) {
  for (int k = 0; k < depth; ++k) {
    F32 column[Vectors];
    QUERN_UNROLLED_FOR (int v = 0; v < Vectors; ++v) column[v] = b(k, v);
    QUERN_UNROLLED_FOR (int r = 0; r < Rows; ++r) {
      QUERN_UNROLLED_FOR (int v = 0; v < Vectors; ++v)
        sums[r][v] = fma(splat(a[r * a_stride + k]), column[v], sums[r][v]);
    }
  }
}

}  // namespace quern::cpu::QUERN_TIER
