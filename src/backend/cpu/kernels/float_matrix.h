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

  static void pack(const uint8_t* source, int64_t row_bytes, int rows, int columns, uint8_t* strip) {
    for (int64_t first = 0; first < columns; first += kSliceColumns / 2) {
      const int64_t end = at_most(columns, first + kSliceColumns / 2);
      for (int row = 0; row < kStripRows; ++row) {
        const uint8_t* weights = source + at_most(rows - 1, row) * row_bytes;
        prefetch_part<kSliceColumns / 2 * sizeof(Weight), 1>(weights + end * sizeof(Weight), 0);
        for (int64_t column = first; column < end; ++column)
          store(strip + column * kColumnBytes + row * sizeof(Weight), load<Weight>(weights + column * sizeof(Weight)));
      }
    }
  }

  static void unpack_row(const uint8_t* strip, int row, int columns, float* weights) {
    for (int column = 0; column < columns; ++column)
      weights[column] = weights_at(strip, column, row / kLanes)[row % kLanes];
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
      if (Rows <= kStreamedRows) stream_ahead(run);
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
    constexpr int kSliceBytes = kSliceColumns * kColumnBytes;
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
      kColumnBytes, pack, unpack_row, {kSliceColumns * sizeof(float), copy_slices}, multiply};
};

}  // namespace quern::cpu::QUERN_TIER
