#pragma once

// Kernels that pass over a row once or twice.

#include "backend/cpu/kernels/strip.h"

namespace quern::cpu::QUERN_TIER {

QUERN_INLINE F32 activate(Activation activation, F32 gate, F32 value) {
  switch (activation) {
    case Activation::kIdentity: return gate * value;
    case Activation::kSigmoid: return times_sigmoid(value, gate);
    case Activation::kSilu: return times_sigmoid(gate * value, gate);
    case Activation::kGelu:
      return times_sigmoid(gate * value, gate * fma(gate * gate, splat(kGeluFactor * kGeluCubic), splat(kGeluFactor)));
    case Activation::kClampedSilu: break;
  }
  const F32 limit = splat(kClampedLimit);
  gate = min(limit, gate);
  return times_sigmoid(gate * (max(-limit, min(limit, value)) + 1), gate * kClampedSlope);
}

inline void finish_product(const Epilogue& epilogue) {
  constexpr int kRowsAhead = 4;  // The hardware's prefetcher does not follow such short runs.
  const Epilogue e = epilogue;   // A copy cannot alias the output.
  for (int row = 0; row < e.rows; ++row) {
    float* output = e.output + row * e.output_stride;
    for (int column = 0; column < e.columns; column += kLanes) {
      const int left = e.columns - column;
      if (row + kRowsAhead < e.rows) prefetch(output + column + kRowsAhead * e.output_stride);
      const auto biased = [&](int strip, const float* bias) {
        const F32 sum = load<F32>(e.sums + (strip * e.rows + row) * kStripRows + column % kStripRows);
        return bias == nullptr ? sum : sum + load_up_to(left, bias + column);
      };
      const int strip = column / kStripRows;
      F32 result = e.is_gated ? activate(e.activation, biased(2 * strip, e.gate_bias), biased(2 * strip + 1, e.bias))
                              : biased(strip, e.bias);
      if (e.soft_cap != 0) result = capped(result, e.soft_cap);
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

inline void add_scaled(const float* input, float factor, float output_factor, int size, float* output) {
  for (int i = 0; i < size; i += kLanes) {
    const F32 kept = output_factor == 0 ? F32{} : load_up_to(size - i, output + i) * output_factor;
    store_up_to(size - i, output + i, fma(load_up_to(size - i, input + i), splat(factor), kept));
  }
}

inline void gate(Activation activation, const float* gates, bool one_gate, int size, float* values) {
  for (int i = 0; i < size; i += kLanes) {
    const F32 each = one_gate ? splat(*gates) : load_up_to(size - i, gates + i);
    store_up_to(size - i, values + i, activate(activation, each, load_up_to(size - i, values + i)));
  }
}

inline float highest(const float* values, int size) {
  F32 peak = splat(values[0]);
  I32 is_nan = {};
  for (int i = 0; i < size; i += kLanes) {
    const F32 x = lane_numbers() < size - i ? load_up_to(size - i, values + i) : splat(values[0]);
    peak = max(peak, x);
    is_nan |= x != x;  // NOLINT(misc-redundant-expression)
  }
  return sum_of_lanes(is_nan) == 0 ? max_of_lanes(peak) : __builtin_nanf("");
}

inline int first_reaching(const float* values, int size, float bar) {
  I32 first = splat(size);
  for (int i = (size - 1) / kLanes * kLanes; i >= 0; i -= kLanes)
    first = load_up_to(size - i, values + i) < bar ? first : lane_numbers() + i;
  return fold_lanes(first, [](I32 a, I32 b) { return a < b ? a : b; });
}

inline float sum_exponentials(const float* values, int size, float peak, float factor) {
  F32 sum = {};
  for (int i = 0; i < size; i += kLanes) {
    const F32 x = (load_up_to(size - i, values + i) - peak) * factor * kLog2E;
    sum += ((lane_numbers() < size - i) & (x > -125)) ? exp2(x) : F32{};
  }
  return sum_of_lanes(sum);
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
