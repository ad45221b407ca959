#pragma once

// The kernels that carry a state from row to row.

#include "backend/cpu/kernels/strip.h"

namespace quern::cpu::QUERN_TIER {

inline void convolve(const ConvolutionPiece& piece) {
  const ConvolutionPiece p = piece;  // A copy cannot alias the values.
  const int newest = p.position % p.taps;
  const int known = at_most(p.taps, p.position + 1);
  for (int i = 0; i < p.channels; i += kLanes) {
    const int left = p.channels - i;
    store_up_to(left, p.latest + newest * p.tap_stride + i, load_up_to(left, p.values + i));
    F32 sum = p.bias == nullptr ? F32{} : load_up_to(left, p.bias + i);
    for (int age = 0; age < known; ++age) {
      const int kept_at = age <= newest ? newest - age : newest - age + p.taps;
      sum = fma(load_up_to(left, p.weights + (p.taps - 1 - age) * p.tap_stride + i),
                load_up_to(left, p.latest + kept_at * p.tap_stride + i), sum);
    }
    store_up_to(left, p.values + i, p.applies_silu ? times_sigmoid(sum, sum) : sum);
  }
}

/// The delta rule over a chunk of rows, which reads and writes the state once for all of them. The state S lies as
/// [strip of value dimensions][key dimension][place in the strip]. With D(t, s) the decay after row s up to row t:
///
///   delta[t]  = beta[t] * (v[t] - D(t, -1) * k[t]'S - sum over s < t of D(t, s) * (k[t] . k[s]) * delta[s])
///   output[t] = D(t, -1) * q[t]'S + sum over s <= t of D(t, s) * (q[t] . k[s]) * delta[s]
///   new S     = D(last, -1) * S + sum over s of D(last, s) * k[s] * delta[s]
template <int Rows>
class DeltaChunk {
 public:
  explicit DeltaChunk(const DeltaPiece& piece) : piece_(piece) {
    for (int t = 0; t < Rows; ++t) {
      float decay = 1;
      for (int s = t; s >= 0; decay *= piece.decays[s--]) {
        for (int i = 2 * t; i <= 2 * t + 1; ++i) overlaps_[i][s] = decay * dot(vector(i), vector(2 * s));
        decays_to_end_[s] = decay;
      }
      decays_from_start_[t] = decay;
    }
  }

  void apply() const {
    for (int first = 0; first < piece_.value_size; first += kStripRows)
      apply_to_strip(first, piece_.state + first * piece_.key_size);
  }

 private:
  /// Row t's key is 2t, and its query 2t + 1.
  const float* vector(int index) const { return piece_.keys_and_queries + index * piece_.key_size; }

  float dot(const float* a, const float* b) const {
    F32 sum = {};
    for (int i = 0; i < piece_.key_size; i += kLanes)
      sum = fma(load_up_to(piece_.key_size - i, a + i), load_up_to(piece_.key_size - i, b + i), sum);
    return sum_of_lanes(sum);
  }

  void apply_to_strip(int first, float* state) const {
    const int size = piece_.key_size;
    const float* keys = piece_.keys_and_queries;
    F32 recalled[2 * Rows][kStripVectors] = {};
    add_products(recalled, keys, size, size,
                 [state](int64_t i, int v) { return load<F32>(state + i * kStripRows + v * kLanes); });

    F32 deltas[Rows][kStripVectors];
    QUERN_EACH_OF_TILE (t, v) {
      const int column = first + v * kLanes;
      const auto with_earlier = [&](int index, int end) {
        F32 sum = recalled[index][v] * decays_from_start_[t];
        for (int s = 0; s < end; ++s) sum = fma(splat(overlaps_[index][s]), deltas[s][v], sum);
        return sum;
      };
      const F32 values = load_up_to(piece_.value_size - column, piece_.values + t * piece_.values_stride + column);
      deltas[t][v] = (values - with_earlier(2 * t, t)) * piece_.betas[t];
      store_up_to(piece_.value_size - column, piece_.output + t * piece_.output_stride + column,
                  with_earlier(2 * t + 1, t + 1));
    }

    QUERN_EACH_OF_TILE (t, v) deltas[t][v] *= decays_to_end_[t];
    const F32 decay = splat(decays_from_start_[Rows - 1]);
    for (int i = 0; i < size; ++i, state += kStripRows) {
      F32 sums[kStripVectors];
      QUERN_UNROLLED_FOR (int v = 0; v < kStripVectors; ++v) sums[v] = load<F32>(state + v * kLanes) * decay;
      QUERN_EACH_OF_TILE (t, v) sums[v] = fma(splat(keys[2 * t * size + i]), deltas[t][v], sums[v]);
      QUERN_UNROLLED_FOR (int v = 0; v < kStripVectors; ++v) store(state + v * kLanes, sums[v]);
    }
  }

  const DeltaPiece& piece_;
  float overlaps_[2 * Rows][Rows];
  float decays_from_start_[Rows];
  float decays_to_end_[Rows];
};

inline void apply_delta_rule(const DeltaPiece& piece) {
  constexpr int kChunkRows = kRegisters == 32 ? kMaxDeltaRows : kMaxDeltaRows / 2;
  for_each_tile<kChunkRows>(piece.rows, [&](int first, auto rows) {
    DeltaPiece part = piece;
    part.keys_and_queries += 2 * first * piece.key_size;
    part.values += first * piece.values_stride;
    part.betas += first;
    part.decays += first;
    part.output += first * piece.output_stride;
    DeltaChunk<rows>(part).apply();
  });
}

}  // namespace quern::cpu::QUERN_TIER
