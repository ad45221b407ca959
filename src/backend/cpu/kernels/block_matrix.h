#pragma once

// Products with block formats. Each lane is an output, so nothing is ever summed across lanes.

#include "backend/cpu/kernels/packed_blocks.h"

namespace quern::cpu::QUERN_TIER {

/// The one inner loop, for packed and expanded weights alike, so that both give the same bits.
template <class ByteDot, InputCoding Input>
struct SliceProduct {
  static constexpr int kGroupQuads = Input.group_weights / 4;
  static constexpr int kChunkGroups = kChunkColumns / Input.group_weights;
  static constexpr int kRunQuads = at_most(kGroupQuads, ByteDot::kRunQuads);

  /// Adds the products of a run of quads to `dots`.
  template <int Rows, class Weights, class Hook>
  QUERN_INLINE static void add_run(I32 (&dots)[Rows][kStripVectors], const Weights& weights,
                                   const QuantizedSlice* inputs, int chunk, int first_quad, const Hook& before_quad) {
    I32 runs[Rows][kStripVectors];
    QUERN_EACH_OF_TILE (r, v) runs[r][v] = ByteDot::begin(dots[r][v]);
    QUERN_UNROLLED_FOR (int i = 0; i < kRunQuads; ++i) {
      const int quad = first_quad + i;
      before_quad(chunk, quad);
      U32 codes[kStripVectors];
      QUERN_UNROLLED_FOR (int v = 0; v < kStripVectors; ++v) codes[v] = weights.levels(chunk, quad, v);
      QUERN_EACH_OF_TILE (r, v) {
        runs[r][v] = ByteDot::add(runs[r][v], codes[v],
                                  splat(load<int32_t>(inputs[r].codes + chunk * kChunkColumns + 4 * quad)));
      }
    }
    QUERN_EACH_OF_TILE (r, v) dots[r][v] = ByteDot::end(dots[r][v], runs[r][v]);
  }

  /// `before_quad` is the caller's chance to prefetch, spread over the work.
  template <int Rows, class Weights, class Hook>
  QUERN_INLINE static void add_to(float* sums, const Weights& weights, const QuantizedSlice* inputs, int chunks,
                                  const Hook& before_quad) {
    F32 totals[Rows][kStripVectors] = {};
#pragma GCC unroll 1
    for (int chunk = 0; chunk < chunks; ++chunk) {
      QUERN_UNROLLED_FOR (int part = 0; part < kChunkGroups; ++part) {
        const int group = chunk * kChunkGroups + part;
        I32 dots[Rows][kStripVectors];
        QUERN_EACH_OF_TILE (r, v) dots[r][v] = splat(Input.has_offset ? 0 : inputs[r].corrections[group]);
        QUERN_UNROLLED_FOR (int quad = 0; quad < kGroupQuads; quad += kRunQuads) {
          add_run(dots, weights, inputs, chunk, part * kGroupQuads + quad, before_quad);
        }
        F32 factors[2][kStripVectors];
        QUERN_UNROLLED_FOR (int factor = 0; factor <= Input.has_offset; ++factor) {
          QUERN_UNROLLED_FOR (int v = 0; v < kStripVectors; ++v) factors[factor][v] = weights.factor(factor, group, v);
        }
        QUERN_EACH_OF_TILE (r, v) {
          F32& total = totals[r][v];
          total = fma(to_float(dots[r][v]), times_step<Input>(factors[0][v], inputs[r].steps[chunk]), total);
          if (Input.has_offset) total = fma(factors[1][v], splat(as<float>(inputs[r].corrections[group])), total);
        }
      }
    }
    QUERN_EACH_OF_TILE (r, v) {
      float* target = sums + r * kStripRows + v * kLanes;
      store(target, load<F32>(target) + totals[r][v] * inputs[r].scale);
    }
  }

  static constexpr int kTileRows = kRegisters == 32 ? 6 : 4;

  /// Not inlined, so that formats with the same arithmetic share it.
  [[gnu::noinline, gnu::flatten]] static void add_for_many_rows(float* sums, const ExpandedSlice& weights,
                                                                const QuantizedSlice* inputs, int chunks, int rows,
                                                                GradualPrefetch ahead) {
    for_each_tile<kTileRows>(rows, [&](int row, auto size) {
      add_to<size>(sums + row * kStripRows, weights, inputs + row, chunks, [&](int chunk, int quad) {
        ahead.step<size>();
        if (quad == 0) prefetch_part<kTileRows * sizeof(QuantizedSlice), kSliceChunks>(inputs + row + kTileRows, chunk);
      });
    });
  }
};

template <const Format& Source>
struct BlockMatrix {
  using Block = PackedBlock<Source>;
  using Bytes = LevelBytes<Source>;
  using Slice = PackedSlice<Source>;
  static constexpr Coding kCoding = Source.coding;
  static constexpr InputCoding kInput{
      .group_weights = kCoding.group_weights,
      .zero = Bytes::kZero,
      .has_offset = kCoding.has_offset,
      .exact_steps = kCoding.code_bits == 8,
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
                                     const QuantizedSlice* inputs, int chunks, int all_rows) {
    const Slice slice(weights);
    if constexpr (Rows <= (Block::kChunks == 1 ? kStreamedRows : 1)) {
      Product::template add_to<Rows>(sums, slice, inputs, chunks, [&](int chunk, int quad) {
        if (quad != 0) return;
        slice.touch_in_order(chunk);
        stream_ahead(weights + chunk * Slice::kBytes / kSliceChunks);
      });
    } else {
      constexpr int kSteps = kSliceColumns / 4;
      constexpr int kStepLines = (Slice::kBytes / kCacheLine + kSteps - 1) / kSteps;
      GradualPrefetch ahead(next, Slice::kBytes, kSteps, all_rows);
      const auto fetch = [&](int /*chunk*/, int /*quad*/) { ahead.step<Rows, kStepLines>(); };
      if constexpr (Rows < kFewRows) {
        Product::template add_to<Rows>(sums, slice, inputs, chunks, fetch);
      } else {
        ExpandedSlice expanded;
        Product::template add_to<Rows>(sums, ExpandingSlice<Source>{slice, expanded}, inputs, chunks, fetch);
        Product::add_for_many_rows(sums + Rows * kStripRows, expanded, inputs + Rows, chunks, all_rows - Rows, ahead);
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

  [[gnu::flatten]] static void multiply(const MatrixPiece& piece) {
    clear_sums(piece);
    with_constant<(Block::kHasGrid ? 1 : kFewRows)>(piece.rows, [&](auto rows) {
      for_each_slice_of_strips(
          piece, Slice::kBytes, [&](int strip, int slice, const uint8_t* weights, int columns, const uint8_t* next) {
            const auto* inputs = reinterpret_cast<const QuantizedSlice*>(piece.inputs + slice * piece.slice_stride);
            float* sums = strip_sums(piece, strip, 0);
            if constexpr (Block::kHasGrid) {
              if (Block::Runs::kFolds || piece.rows > 1) return add_grid_slice(sums, weights, next, inputs, piece.rows);
            }
            add_slice<rows>(sums, weights, next, inputs, columns / kChunkColumns, piece.rows);
          });
    });
  }

  static constexpr MatrixKernels kKernels{
      sizeof(Block), pack, unpack_row, {sizeof(QuantizedSlice), quantize_row<kInput>}, multiply};
};

}  // namespace quern::cpu::QUERN_TIER
