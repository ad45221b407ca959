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
  template <int Rows, class Weights>
  QUERN_INLINE static void add_run(I32 (&dots)[Rows][kStripVectors], const Weights& weights,
                                   const QuantizedSlice* inputs, int chunk, int first_quad) {
    I32 runs[Rows][kStripVectors];
    QUERN_EACH_OF_TILE (r, v) runs[r][v] = ByteDot::begin(dots[r][v]);
    QUERN_UNROLLED_FOR (int i = 0; i < kRunQuads; ++i) {
      const int quad = first_quad + i;
      U32 codes[kStripVectors];
      QUERN_UNROLLED_FOR (int v = 0; v < kStripVectors; ++v) codes[v] = weights.levels(chunk, quad, v);
      QUERN_EACH_OF_TILE (r, v) {
        runs[r][v] = ByteDot::add(runs[r][v], codes[v],
                                  splat(load<int32_t>(inputs[r].codes + chunk * kChunkColumns + 4 * quad)));
      }
    }
    QUERN_EACH_OF_TILE (r, v) dots[r][v] = ByteDot::end(dots[r][v], runs[r][v]);
  }

  /// `before_chunk` is the caller's chance to prefetch, spread over the work.
  template <int Rows, class Weights, class Hook>
  QUERN_INLINE static void add_to(float* sums, const Weights& weights, const QuantizedSlice* inputs, int chunks,
                                  const Hook& before_chunk) {
    F32 totals[Rows][kStripVectors] = {};
#pragma GCC unroll 1
    for (int chunk = 0; chunk < chunks; ++chunk) {
      before_chunk(chunk);
      QUERN_UNROLLED_FOR (int part = 0; part < kChunkGroups; ++part) {
        const int group = chunk * kChunkGroups + part;
        I32 dots[Rows][kStripVectors];
        QUERN_EACH_OF_TILE (r, v) dots[r][v] = splat(Input.has_offset ? 0 : inputs[r].corrections[group]);
        QUERN_UNROLLED_FOR (int quad = 0; quad < kGroupQuads; quad += kRunQuads) {
          add_run(dots, weights, inputs, chunk, part * kGroupQuads + quad);
        }
        QUERN_EACH_OF_TILE (r, v) {
          F32& total = totals[r][v];
          total =
              fma(to_float(dots[r][v]), times_step<Input>(weights.factor(0, group, v), inputs[r].steps[chunk]), total);
          if (Input.has_offset)
            total = fma(weights.factor(1, group, v), splat(as<float>(inputs[r].corrections[group])), total);
        }
      }
    }
    QUERN_EACH_OF_TILE (r, v) {
      float* target = sums + r * kStripRows + v * kLanes;
      store(target, fma(totals[r][v], splat(inputs[r].scale), load<F32>(target)));
    }
  }

  static constexpr int kTileRows = kRegisters == 32 ? 6 : 4;

  /// Not inlined, so that formats with the same arithmetic share it.
  [[gnu::noinline, gnu::flatten]] static void add_for_many_rows(float* sums, const ExpandedSlice& weights,
                                                                const QuantizedSlice* inputs, int chunks, int rows,
                                                                GradualPrefetch ahead) {
    for_each_tile<kTileRows>(rows, [&](int row, auto size) {
      ahead.step();
      add_to<size>(sums + row * kStripRows, weights, inputs + row, chunks, [&](int chunk) {
        prefetch_part<kTileRows * sizeof(QuantizedSlice), kSliceChunks>(inputs + row + kTileRows, chunk);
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

  static void pack(const uint8_t* source, int rows, int columns, uint8_t* strip) {
    const int64_t blocks = columns / Source.block_weights;
    for (int64_t block = 0; block < blocks; ++block) {
      for (int v = 0; v < kStripVectors; ++v) {
        const uint8_t* sources[kLanes];
        for (int lane = 0; lane < kLanes; ++lane) {
          const int row = at_most(rows - 1, v * kLanes + lane);  // The last row stands in for missing ones.
          sources[lane] = source + (row * blocks + block) * Source.block_bytes;
        }
        reinterpret_cast<Block*>(strip)[block].fill(v, sources);
      }
    }
  }

  static void unpack_row(const uint8_t* strip, int row, int columns, float* weights) {
    const int v = row / kLanes;
    const int lane = row % kLanes;
    for (int first = 0; first < columns; first += kSliceColumns, strip += Slice::kBytes) {
      const int size = at_most(kSliceColumns, columns - first);
      const ExpandedSlice slice = expand(strip, size);
      for (int i = 0; i < size; i += 4) {
        const int group = i / kCoding.group_weights;
        const float scale = slice.factor(0, group, v)[lane];
        const float offset = kCoding.has_offset ? slice.factor(1, group, v)[lane] : 0;
        const uint32_t bytes = slice.levels(i / kChunkColumns, i % kChunkColumns / 4, v)[lane];
        for (int j = 0; j < 4; ++j) {
          const uint8_t byte = bytes >> 8 * j;
          weights[first + i + j] = scale * (Bytes::kSigned ? static_cast<int8_t>(byte) : byte - Bytes::kZero) + offset;
        }
      }
    }
  }

  [[gnu::noinline]] static ExpandedSlice expand(const uint8_t* weights, int columns) {
    return {Slice(weights), columns / kChunkColumns};
  }

  [[gnu::flatten]] static void multiply(const MatrixPiece& piece) {
    clear_sums(piece);
    const auto add_slice = [&](int strip, int slice, const uint8_t* weights, int columns, const uint8_t* next) {
      const auto* inputs = reinterpret_cast<const QuantizedSlice*>(piece.inputs + slice * piece.slice_stride);
      float* sums = strip_sums(piece, strip, 0);
      const int chunks = columns / kChunkColumns;
      if (piece.rows <= kFewRows) {
        const auto stream = [weights](int chunk) { stream_ahead(weights + chunk * Slice::kBytes / kSliceChunks); };
        with_constant<kFewRows>(piece.rows, [&](auto rows) {
          Product::template add_to<rows>(sums, Slice(weights), inputs, chunks, stream);
        });
      } else {
        const GradualPrefetch ahead(next, Slice::kBytes, (piece.rows + Product::kTileRows - 1) / Product::kTileRows);
        Product::add_for_many_rows(sums, expand(weights, columns), inputs, chunks, piece.rows, ahead);
      }
    };
    for_each_slice_of_strips(piece, Slice::kBytes, add_slice);
  }

  static constexpr MatrixKernels kKernels{
      sizeof(Block), pack, unpack_row, {sizeof(QuantizedSlice), quantize_row<kInput>}, multiply};
};

}  // namespace quern::cpu::QUERN_TIER
