#pragma once

// A prompt's products with F16 and BF16 weights. Each slice of a row of weights or inputs is rounded to words.

#include "backend/cpu/kernels/float_matrix.h"

namespace quern::cpu::QUERN_TIER {

struct alignas(kCacheLine) WordSlice {
  int16_t words[kSliceColumns];
  float step;
};

inline void round_slices(const float* row, int columns, uint8_t* first_slice, int64_t slice_stride) {
  for (int first = 0; first < columns; first += kSliceColumns, first_slice += slice_stride) {
    auto& slice = *reinterpret_cast<WordSlice*>(first_slice);
    slice.step = round_to_words(row + first, at_most(kSliceColumns, columns - first), kSliceColumns, slice.words);
  }
}

/// A slice of a strip.
class WordWeights {
 public:
  template <class Matrix>
  QUERN_INLINE WordWeights(Matrix /*kind*/, const uint8_t* slice, int columns) : depth_((columns + 1) / 2) {
    F32 factors[kStripVectors];
    QUERN_UNROLLED_FOR (int v = 0; v < kStripVectors; ++v) {
      steps_[v] = load<F32>(slice + v * sizeof(F32));
      factors[v] = 1 / steps_[v];
    }
    // The low half of a rounded float's bits is the word.
    const auto words = [&](int column, int v) {
      return as<I32>(fma(Matrix::weights_at(slice, column, v), factors[v], splat(kRounder)));
    };
    for (int pair = 0; pair < columns / 2; ++pair) {
      QUERN_UNROLLED_FOR (int v = 0; v < kStripVectors; ++v)
        store(pairs_[pair] + v * kLanes, pair_of(words(2 * pair, v), words(2 * pair + 1, v)));
    }
    for (int v = 0; v < kStripVectors && columns % 2 == 1; ++v)
      store(pairs_[columns / 2] + v * kLanes, pair_of(words(columns - 1, v), I32{}));
  }

  [[gnu::noinline, gnu::flatten]] void add_products(float* sums, const WordSlice* inputs, int rows,
                                                    const uint8_t* next) const {
    constexpr int kTileRows = kRegisters == 32 ? 12 : 5;
    constexpr int kRunPairs = 2;
    constexpr int kRuns = kSliceColumns / 2 / kRunPairs;
    GradualPrefetch ahead(next, sizeof pairs_, kRuns, rows);
    for_each_tile<kTileRows>(rows, [&]<int Rows>(int row, std::integral_constant<int, Rows>) {
      I32 dots[Rows][kStripVectors] = {};
      for (int first = 0; first < depth_; first += kRunPairs) {
        ahead.step<Rows, kRunPairs * sizeof pairs_[0] / kCacheLine>();
        prefetch_part<kTileRows * sizeof(WordSlice), kRuns>(inputs + row + kTileRows, first / kRunPairs);
        add_pair_products(dots, inputs[row].words + 2 * first, sizeof(WordSlice) / sizeof(int32_t),
                          at_most(kRunPairs, depth_ - first), pairs_[first]);
      }
      QUERN_EACH_OF_TILE (r, v) {
        float* target = sums + (row + r) * kStripRows + v * kLanes;
        store(target, load<F32>(target) + to_float(dots[r][v]) * steps_[v] * inputs[row + r].step);
      }
    });
  }

 private:
  F32 steps_[kStripVectors];
  int32_t pairs_[kSliceColumns / 2][kStripRows];
  int depth_;
};

template <Storage Kind>
[[gnu::flatten]] void multiply_as_words(const MatrixPiece& piece) {
  clear_sums(piece);
  const auto add_slice = [&](int strip, int slice, const uint8_t* weights, int columns, const uint8_t* next) {
    const WordWeights words(FloatMatrix<Kind>{}, weights, columns);
    const auto* inputs = reinterpret_cast<const WordSlice*>(piece.inputs + slice * piece.slice_stride);
    words.add_products(strip_sums(piece, strip, 0), inputs, piece.rows, next);
  };
  for_each_slice_of_strips(piece, FloatMatrix<Kind>::kSliceBytes, add_slice);
}

}  // namespace quern::cpu::QUERN_TIER
