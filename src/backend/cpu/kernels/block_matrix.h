#pragma once

// Products with block formats.

#include "backend/cpu/kernels/paired_product.h"
#include "backend/cpu/kernels/panel_product.h"

namespace quern::cpu::QUERN_TIER {

template <const Format& Source>
struct BlockMatrix {
  using Block = PackedBlock<Source>;
  using Bytes = LevelBytes<Source>;
  using Slice = PackedSlice<Source>;
  static constexpr Coding kCoding = Source.coding;
  /// Pairing needs room in a byte, which costs the inputs less than exact steps give them.
  static constexpr bool kPairs =
      kHasByteDots && kCoding.group_weights == kChunkColumns && Bytes::kBits <= 5 && !Block::kHasGrid;
  static constexpr int kLeastPairedRows = 12;  ///< that pay for pairing up the weights
  static constexpr InputCoding kInput{
      .group_weights = kCoding.group_weights,
      .zero = Bytes::kZero,
      .has_offset = kCoding.has_offset,
      .exact_steps = kCoding.code_bits == 8 || kPairs,
      .largest = kPairs ? (255 - Bytes::kLargest) / 2 : 127,
  };
  using Product = SliceProduct<Dot<Bytes::kBits>, kInput>;

  [[gnu::flatten]] static void pack(const uint8_t* source, int64_t row_bytes, int rows, int columns,
                                    uint8_t* __restrict strip) {
    // Rows are too short for the hardware's prefetcher, so the next strip's are fetched in step.
    const uint8_t* next = source + kStripRows * row_bytes;
    for (int64_t block = 0; block < columns / Source.block_weights; ++block) {
#pragma GCC unroll 1
      for (int row = 0; row < kStripRows; ++row, next += Source.block_bytes) {
        QUERN_UNROLLED_FOR (int at = 0; at < Source.block_bytes; at += kCacheLine) prefetch<Cache::kL2>(next + at);
        reinterpret_cast<Block*>(strip)[block].fill(
            row, source + at_most(rows - 1, row) * row_bytes + block * Source.block_bytes);
      }
    }
  }

  static void unpack_row(const uint8_t* strip, int row, int columns, float* weights) {
    const int v = row / kLanes;
    const int lane = row % kLanes;
    for (int first = 0; first < columns; first += kSliceColumns, strip += Slice::kBytes) {
      const Slice slice(strip);
      for (int chunk = 0; chunk < at_most(kSliceColumns, columns - first) / kChunkColumns; ++chunk) {
        uint32_t quads[kChunkQuads];
        QUERN_UNROLLED_FOR (int quad = 0; quad < kChunkQuads; ++quad) quads[quad] = slice.levels(chunk, quad, v)[lane];
        for (int i = 0; i < kChunkColumns; i += kCoding.group_weights) {
          const int group = (chunk * kChunkColumns + i) / kCoding.group_weights;
          const float scale = slice.factor(0, group, v)[lane];
          const float offset = kCoding.has_offset ? slice.factor(1, group, v)[lane] : 0;
          for (int j = i; j < i + kCoding.group_weights; ++j) {
            const uint8_t byte = quads[j / 4] >> j % 4 * 8;
            *weights++ = scale * (Bytes::kSigned ? static_cast<int8_t>(byte) : byte - Bytes::kZero) + offset;
          }
        }
      }
    }
  }

  /// The first few rows run straight on the packed weights, and expand them for any others.
  template <int Rows>
  QUERN_INLINE static void add_slice(float* sums, const uint8_t* weights, const uint8_t* next,
                                     const QuantizedSlice* inputs, int chunks, const MatrixPiece& piece) {
    const Slice slice(weights);
    if constexpr (Rows <= (Block::kChunks == 1 ? kStreamedRows : 1)) {
      Product::template add_to<Rows>(sums, slice, inputs, chunks, [&](int chunk, int quad) {
        if (quad != 0) return;
        if (!kStreamsByLines) slice.touch_in_order(chunk);
        stream_ahead<Slice::kBytes / kSliceChunks>(weights + chunk * Slice::kBytes / kSliceChunks);
      });
    } else {
      constexpr int kSteps = kSliceColumns / 4;
      constexpr int kStepLines = (Slice::kBytes / kCacheLine + kSteps - 1) / kSteps;
      GradualPrefetch ahead(next, Slice::kBytes, kSteps, piece.rows);
      const auto fetch = [&](int /*chunk*/, int /*quad*/) { ahead.step<Rows, kStepLines>(); };
      if constexpr (Rows < kFewRows || kPanelRows > 0) {
        Product::template add_to<Rows>(sums, slice, inputs, chunks, fetch);
      } else {
        ExpandedSlice expanded;
        Product::template add_to<Rows>(sums, ExpandingSlice<Source>{slice, expanded}, inputs, chunks, fetch);
        sums += Rows * kStripRows;
        if constexpr (kPairs) {
          if (piece.may_pair && piece.rows >= kLeastPairedRows)
            return PairedProduct<Dot<8>, kInput>::add_for_many_rows(sums, expanded, inputs + Rows, chunks,
                                                                    piece.rows - Rows, ahead);
        }
        Product::add_for_many_rows(sums, expanded, inputs + Rows, chunks, piece.rows - Rows, ahead);
      }
    }
  }

  /// A grid's look-ups want all registers, so they come first, on their own.
  QUERN_INLINE static void add_grid_slice(float* sums, const uint8_t* weights, const uint8_t* next,
                                          const QuantizedSlice* inputs, int rows) {
    const Slice slice(weights);
    ExpandedSlice expanded;
    for (int group = 0; group < Block::kGroups; ++group) {
      QUERN_UNROLLED_FOR (int v = 0; v < kStripVectors; ++v)
        expanded.all_factors[0][group][v] = slice.factor(0, group, v);
    }
    for (int chunk = 0; chunk < kSliceChunks; ++chunk) {
      prefetch_part<Slice::kBytes, kSliceChunks, Cache::kL2>(next, chunk);
#pragma GCC unroll 1
      for (int v = 0; v < kStripVectors; ++v) {
        U32 levels[kChunkQuads];
        QUERN_UNROLLED_FOR (int quad = 0; quad < kChunkQuads; ++quad) levels[quad] = slice.levels(chunk, quad, v);
        QUERN_UNROLLED_FOR (int quad = 0; quad < kChunkQuads; ++quad)
          expanded.all_levels[chunk][quad][v] = levels[quad];
      }
    }
    if (rows == 1) return Product::template add_to<1>(sums, expanded, inputs, kSliceChunks, [](int, int) {});
    Product::add_for_many_rows(sums, expanded, inputs, kSliceChunks, rows, {next, 0, 1, 1});
  }

  template <int Together>
  QUERN_INLINE static void multiply_by_panels(const MatrixPiece& piece) {
    using Panel = PanelProduct<Together, InputCoding{kInput.group_weights, 0, kInput.has_offset, kInput.exact_steps}>;
    Panel::multiply(piece, Slice::kBytes, [](const uint8_t* packed, int chunks, Panel::Weights& weights) {
      Panel::template expand<Bytes::kZero>(Slice(packed), chunks, weights);
    });
  }

  [[gnu::flatten]] static void multiply(const MatrixPiece& piece) {
    clear_sums(piece);
    if constexpr (kPanelRows > 0) {
      if (piece.rows > kFewRows) return multiply_by_panels<kPanelRows>(piece);
    }
    with_constant<(Block::kHasGrid ? 1 : kFewRows)>(piece.rows, [&](auto rows) {
      for_each_slice_of_strips(
          piece, Slice::kBytes, [&](int strip, int slice, const uint8_t* weights, int columns, const uint8_t* next) {
            const auto* inputs = reinterpret_cast<const QuantizedSlice*>(piece.inputs + slice * piece.slice_stride);
            float* sums = strip_sums(piece, strip, 0);
            if constexpr (Block::kHasGrid) {
              if (Block::Runs::kFolds || piece.rows > 1) return add_grid_slice(sums, weights, next, inputs, piece.rows);
            }
            add_slice<rows>(sums, weights, next, inputs, columns / kChunkColumns, piece);
          });
    });
  }

  static constexpr MatrixKernels kKernels{
      sizeof(Block), 0, pack, unpack_row, {{sizeof(QuantizedSlice), quantize_row<kInput>}, multiply}};
};

}  // namespace quern::cpu::QUERN_TIER
