#pragma once

// Products with F32, F16 and BF16 weights. A strip is [column][row], and inputs stay F32.

#include "backend/cpu/kernels/strip.h"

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

  QUERN_INLINE static F32 weights_at(const uint8_t* strip, int64_t column, int vector) {
    const uint8_t* source = strip + column * kColumnBytes + vector * kLanes * sizeof(Weight);
    if constexpr (Kind == Storage::kF32) return load<F32>(source);
    if constexpr (Kind == Storage::kF16) return from_half(load<U16>(source));
    return from_bfloat(load<U16>(source));
  }

  static void pack(const uint8_t* source, int rows, int columns, uint8_t* strip) {
    for (int64_t first = 0; first < columns; first += kSliceColumns) {
      const int64_t end = at_most(columns, first + kSliceColumns);
      for (int64_t row = 0; row < rows; ++row) {
        for (int64_t column = first; column < end; ++column) {
          store(strip + column * kColumnBytes + row * sizeof(Weight),
                load<Weight>(source + (row * columns + column) * sizeof(Weight)));
        }
      }
    }
  }

  static void unpack_row(const uint8_t* strip, int row, int columns, float* weights) {
    for (int column = 0; column < columns; ++column)
      weights[column] = weights_at(strip, column, row / kLanes)[row % kLanes];
  }

  template <int Rows>
  static void multiply_tile(const uint8_t* weights, int columns, const float* inputs, float* sums) {
    constexpr int kRunColumns = kCacheLine / sizeof(float);
    F32 tile[Rows][kStripVectors] = {};
    for (int first = 0; first < columns; first += kRunColumns) {
      const uint8_t* run = weights + first * kColumnBytes;
      if constexpr (Rows <= kFewRows) {
        stream_ahead(run);
      } else {
        prefetch_part<kTileRows * kSliceColumns * sizeof(float), kSliceColumns / kRunColumns>(
            inputs + kTileRows * kSliceColumns, first / kRunColumns);
      }
      const auto weights_of = [run](int64_t column, int v) { return weights_at(run, column, v); };
      add_products(tile, inputs + first, kSliceColumns, at_most(kRunColumns, columns - first), weights_of);
    }
    QUERN_EACH_OF_TILE (r, v) {
      float* target = sums + r * kStripRows + v * kLanes;
      store(target, load<F32>(target) + tile[r][v]);
    }
  }

  static void multiply(const MatrixPiece& piece) {
    constexpr int kSliceBytes = kSliceColumns * kColumnBytes;
    clear_sums(piece);
    const auto add_slice = [&](int strip, int slice, const uint8_t* weights, int columns, const uint8_t* next) {
      const auto* inputs = reinterpret_cast<const float*>(piece.inputs + slice * piece.slice_stride);
      GradualPrefetch ahead(next, kSliceBytes, (piece.rows + kTileRows - 1) / kTileRows);
      for_each_tile<kTileRows>(piece.rows, [&](int row, auto rows) {
        if (piece.rows > kFewRows) ahead.step();
        multiply_tile<rows>(weights, columns, inputs + row * kSliceColumns, strip_sums(piece, strip, row));
      });
    };
    for_each_slice_of_strips(piece, kSliceBytes, add_slice);
  }

  static constexpr MatrixKernels kKernels{
      kColumnBytes, pack, unpack_row, {kSliceColumns * sizeof(float), copy_slices}, multiply};
};

}  // namespace quern::cpu::QUERN_TIER
