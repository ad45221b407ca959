#pragma once

// Products in 16-bit integers, which multiply twice as fast as floats and keep about as many bits as F16.

#include "backend/cpu/kernels/vectors.h"

namespace quern::cpu::QUERN_TIER {

/// The step that gives a vector with this sum of squares a length of 32767. No word of it passes that, and no product
/// of two such vectors passes 2^31.
QUERN_INLINE F32 word_step(F32 squares) { return (square_root(squares) + 0x1p-60F) / 32767; }

QUERN_INLINE I32 pair_of(I32 low, I32 high) { return (low & 0xffff) | high << 16; }

/// Writes `padded_size` words, which is a multiple of kLanes, and returns their step.
QUERN_INLINE float round_to_words(const float* values, int size, int padded_size, void* words) {
  F32 squares = {};
  for (int i = 0; i < size; i += kLanes) squares += load_up_to(size - i, values + i) * load_up_to(size - i, values + i);
  const F32 step = word_step(splat(sum_of_lanes(squares)));
  const F32 factor = 1 / step;
  for (int i = 0; i < padded_size; i += kLanes)
    store(static_cast<int16_t*>(words) + i, narrow_to_words(rounded_product(load_up_to(size - i, values + i), factor)));
  return step[0];
}

/// sums[r][v] += a[r * a_stride + k] . b[k][v], for k from 0 to depth, where each item is a pair of words.
template <int Rows, int Vectors>
QUERN_INLINE void add_pair_products(I32 (&sums)[Rows][Vectors], const void* a, int64_t a_stride, int depth,
                                    const int32_t* b) {
  for (int k = 0; k < depth; ++k, b += Vectors * kLanes) {
    I32 column[Vectors];
    QUERN_UNROLLED_FOR (int v = 0; v < Vectors; ++v) column[v] = load<I32>(b + v * kLanes);
    QUERN_UNROLLED_FOR (int r = 0; r < Rows; ++r) {
      const I32 pair = splat(load<int32_t>(static_cast<const int32_t*>(a) + r * a_stride + k));
      QUERN_UNROLLED_FOR (int v = 0; v < Vectors; ++v) sums[r][v] = add_word_products(sums[r][v], pair, column[v]);
    }
  }
}

}  // namespace quern::cpu::QUERN_TIER
