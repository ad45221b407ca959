#pragma once

// Products with F32, F16 and BF16 weights. A slice of a strip is [column][row], and inputs stay F32.

#include "backend/cpu/kernels/strip.h"
#include "backend/cpu/kernels/words.h"

namespace quern::cpu::QUERN_TIER {

inline void copy_slices(const float* row, int columns, uint8_t* first_slice, int64_t slice_stride) {
  for (int i = 0; i < columns; i += kLanes) {
    auto* slice = reinterpret_cast<float*>(first_slice + i / kSliceColumns * slice_stride);
    store(slice + i % kSliceColumns, load_up_to(columns - i, row + i));
  }
}

template <Storage Kind>
struct FloatMatrix {
  using Weight = std::conditional_t<Kind == Storage::kF32, uint32_t, uint16_t>;
  static constexpr int kColumnBytes = kStripRows * sizeof(Weight);
  static constexpr int kTileRows = kRegisters == 32 ? 12 : 6;

  /// Whether prompts round the weights to words. Each slice then starts with its rows' steps.
  static constexpr bool kHasSteps = kHasWordProducts && Kind != Storage::kF32;
  static constexpr int kStepsBytes = kHasSteps ? kStripRows * sizeof(float) : 0;
  static constexpr int kSliceBytes = kStepsBytes + kSliceColumns * kColumnBytes;

  QUERN_INLINE static F32 weights_at(const uint8_t* slice, int64_t column, int vector) {
    const uint8_t* source = slice + kStepsBytes + column * kColumnBytes + vector * kLanes * sizeof(Weight);
    if constexpr (Kind == Storage::kF32) return load<F32>(source);
    if constexpr (Kind == Storage::kF16) return from_half(load<U16>(source));
    return from_bfloat(load<U16>(source));
  }

  static void pack(const uint8_t* source, int64_t row_bytes, int rows, int columns, uint8_t* strip) {
    for (int first = 0; first < columns; first += kSliceColumns, strip += kSliceBytes) {
      const int size = at_most(kSliceColumns, columns - first);
      for (int row = 0; row < kStripRows; ++row) {
        const uint8_t* weights = source + at_most(rows - 1, row) * row_bytes + first * sizeof(Weight);
        prefetch_part<kSliceColumns * sizeof(Weight), 1, Cache::kL2>(weights + kSliceColumns * sizeof(Weight), 0);
        for (int64_t column = 0; column < size; ++column)
          store(strip + kStepsBytes + column * kColumnBytes + row * sizeof(Weight),
                load<Weight>(weights + column * sizeof(Weight)));
      }
      for (int v = 0; kHasSteps && v < kStripVectors; ++v) {
        F32 squares = {};
        for (int column = 0; column < size; ++column)
          squares += weights_at(strip, column, v) * weights_at(strip, column, v);
        store(strip + v * sizeof(F32), word_step(squares));
      }
    }
  }

  static void unpack_row(const uint8_t* strip, int row, int columns, float* weights) {
    for (int64_t column = 0; column < columns; ++column) {
      weights[column] =
          weights_at(strip + column / kSliceColumns * kSliceBytes, column % kSliceColumns, row / kLanes)[row % kLanes];
    }
  }

  template <int Rows>
  static void multiply_tile(const uint8_t* weights, int columns, const float* inputs, float* sums,
                            GradualPrefetch& shared_ahead) {
    constexpr int kRunColumns = kCacheLine / sizeof(float);
    GradualPrefetch ahead = shared_ahead;  // A copy can stay in registers.
    F32 tile[Rows][kStripVectors] = {};
    for (int first = 0; first < columns; first += kRunColumns) {
      const uint8_t* run = weights + first * kColumnBytes;
      const auto weights_of = [&](int64_t column, int v) {
        if (Rows > kStreamedRows && v * kCacheLine < kColumnBytes) ahead.step<Rows>();
        return weights_at(run, column, v);
      };
      if (Rows <= kStreamedRows) stream_ahead<kRunColumns * kColumnBytes>(run);
      if constexpr (Rows == kTileRows) {
        prefetch_part<kTileRows * kSliceColumns * sizeof(float), kSliceColumns / kRunColumns>(
            inputs + kTileRows * kSliceColumns, first / kRunColumns);
      }
      add_products(tile, inputs + first, kSliceColumns, at_most(kRunColumns, columns - first), weights_of);
    }
    shared_ahead = ahead;
    QUERN_EACH_OF_TILE (r, v) {
      float* target = sums + r * kStripRows + v * kLanes;
      store(target, load<F32>(target) + tile[r][v]);
    }
  }

  static void multiply(const MatrixPiece& piece) {
    clear_sums(piece);
    const auto add_slice = [&](int strip, int slice, const uint8_t* weights, int columns, const uint8_t* next) {
      const auto* inputs = reinterpret_cast<const float*>(piece.inputs + slice * piece.slice_stride);
      GradualPrefetch ahead(next, kSliceBytes, kSliceColumns * ((kColumnBytes + kCacheLine - 1) / kCacheLine),
                            piece.rows);
      for_each_tile<kTileRows>(piece.rows, [&](int row, auto rows) {
        multiply_tile<rows>(weights, columns, inputs + row * kSliceColumns, strip_sums(piece, strip, row), ahead);
      });
    };
    for_each_slice_of_strips(piece, kSliceBytes, add_slice);
  }

  static constexpr MatrixKernels kKernels{
      kColumnBytes, kStepsBytes, pack, unpack_row, {{kSliceColumns * sizeof(float), copy_slices}, multiply}};
};

}  // namespace quern::cpu::QUERN_TIER
