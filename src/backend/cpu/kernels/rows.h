#pragma once

// Kernels that pass over a row once or twice.

#include "backend/cpu/kernels/strip.h"

namespace quern::cpu::QUERN_TIER {

QUERN_INLINE F32 silu(F32 x) { return x / (1 + exp2(min(splat(125.0F), x * -kLog2E))); }

inline void finish_product(const Epilogue& epilogue) {
  constexpr int kRowsAhead = 4;  // The hardware's prefetcher does not follow such short runs.
  const Epilogue e = epilogue;   // A copy cannot alias the output.
  for (int row = 0; row < e.rows; ++row) {
    float* output = e.output + row * e.output_stride;
    for (int column = 0; column < e.columns; column += kLanes) {
      const int left = e.columns - column;
      prefetch(output + column + kRowsAhead * e.output_stride);
      const auto biased = [&](const float* sums, const float* bias) {
        const F32 sum = load<F32>(sums + (column / kStripRows * e.rows + row) * kStripRows + column % kStripRows);
        return bias == nullptr ? sum : sum + load_up_to(left, bias + column);
      };
      F32 result = biased(e.sums, e.bias);
      if (e.gate_sums != nullptr) result *= silu(biased(e.gate_sums, e.gate_bias));
      if (e.accumulate) result += load_up_to(left, output + column);
      store_up_to(left, output + column, result);
    }
  }
}

inline void rms_norm(const float* input, const float* weights, float epsilon, int size, float* output) {
  F32 squares = {};
  for (int i = 0; i < size; i += kLanes) {
    const F32 x = load_up_to(size - i, input + i);
    squares += x * x;
  }
  const float factor = 1 / __builtin_sqrtf(sum_of_lanes(squares) / size + epsilon);
  for (int i = 0; i < size; i += kLanes) {
    store_up_to(size - i, output + i, load_up_to(size - i, input + i) * factor * load_up_to(size - i, weights + i));
  }
}

inline void rotate_adjacent(float* head, const float* cosines, const float* sines, int pairs) {
  for (int i = 0; i < 2 * pairs; i += kLanes) {
    const int left = 2 * pairs - i;
    const F32 x = load_up_to(left, head + i);
    store_up_to(left, head + i, fma(x, load_up_to(left, cosines + i), swap_lanes<1>(x) * load_up_to(left, sines + i)));
  }
}

inline void rotate_halves(float* head, const float* cosines, const float* sines, int pairs) {
  for (int i = 0; i < pairs; i += kLanes) {
    const int left = pairs - i;
    const F32 x = load_up_to(left, head + i);
    const F32 y = load_up_to(left, head + pairs + i);
    const F32 cos = load_up_to(left, cosines + i);
    const F32 sin = load_up_to(left, sines + pairs + i);
    store_up_to(left, head + i, fma(x, cos, -y * sin));
    store_up_to(left, head + pairs + i, fma(y, cos, x * sin));
  }
}

}  // namespace quern::cpu::QUERN_TIER
