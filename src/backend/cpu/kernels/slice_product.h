#pragma once

// The inner loop of products with block formats. Each lane is an output, so nothing is ever summed across lanes.

#include "backend/cpu/kernels/packed_blocks.h"

namespace quern::cpu::QUERN_TIER {

/// The one inner loop, for packed and expanded weights alike, so that both give the same bits.
template <class ByteDot, InputCoding Input>
struct SliceProduct {
  static constexpr int kGroupQuads = Input.group_weights / 4;
  static constexpr int kChunkGroups = kChunkColumns / Input.group_weights;
  static constexpr int kRunQuads = at_most(kGroupQuads, ByteDot::kRunQuads);
  using Run = decltype(ByteDot::begin(I32{}));

  QUERN_INLINE static Run add_quad(Run run, U32 codes, const QuantizedSlice& inputs, int chunk, int quad) {
    if constexpr (requires { &ByteDot::add_lane; }) {
      const I32 quads = load<I32>(inputs.codes + chunk * kChunkColumns + quad / kLanes * sizeof(I32));
      return ByteDot::add_lane(run, codes, quads, quad % kLanes);
    } else {
      return ByteDot::add(run, codes, inputs.quad(chunk, quad));
    }
  }

  /// Adds the products of a run of quads to `dots`.
  template <int Rows, class Weights, class Hook>
  QUERN_INLINE static void add_run(I32 (&dots)[Rows][kStripVectors], const Weights& weights,
                                   const QuantizedSlice* inputs, int chunk, int first_quad, const Hook& before_quad) {
    Run runs[Rows][kStripVectors];
    QUERN_EACH_OF_TILE (r, v) runs[r][v] = ByteDot::begin(dots[r][v]);
    QUERN_UNROLLED_FOR (int i = 0; i < kRunQuads; ++i) {
      const int quad = first_quad + i;
      before_quad(chunk, quad);
      U32 codes[kStripVectors];
      QUERN_UNROLLED_FOR (int v = 0; v < kStripVectors; ++v) codes[v] = weights.levels(chunk, quad, v);
      QUERN_EACH_OF_TILE (r, v) runs[r][v] = add_quad(runs[r][v], codes[v], inputs[r], chunk, quad);
    }
    QUERN_EACH_OF_TILE (r, v) dots[r][v] = ByteDot::end(dots[r][v], runs[r][v]);
  }

  /// Scales a group's dot products, which `dot(row, vector)` gives, and adds them to the slice's totals.
  template <int Rows, class Weights, class DotAt>
  QUERN_INLINE static void add_group(F32 (&totals)[Rows][kStripVectors], const Weights& weights,
                                     const QuantizedSlice* inputs, int chunk, int group, const DotAt& dot) {
    F32 factors[2][kStripVectors];
    QUERN_UNROLLED_FOR (int factor = 0; factor <= Input.has_offset; ++factor) {
      QUERN_UNROLLED_FOR (int v = 0; v < kStripVectors; ++v) factors[factor][v] = weights.factor(factor, group, v);
    }
    QUERN_EACH_OF_TILE (r, v) {
      totals[r][v] =
          add_scaled_dots<Input>(totals[r][v], dot(r, v), factors[0][v], factors[Input.has_offset][v],
                                 splat(inputs[r].steps[chunk]), as<F32>(splat(inputs[r].corrections[group])));
    }
  }

  template <int Rows>
  QUERN_INLINE static void add_totals(float* sums, const F32 (&totals)[Rows][kStripVectors],
                                      const QuantizedSlice* inputs) {
    QUERN_EACH_OF_TILE (r, v) add_total<Input>(sums + r * kStripRows + v * kLanes, totals[r][v], inputs[r]);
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
        QUERN_EACH_OF_TILE (r, v)
          dots[r][v] =
              splat(Input.has_offset ? as<int32_t>(rounder<Input>(inputs[r], chunk)) : inputs[r].corrections[group]);
        QUERN_UNROLLED_FOR (int quad = 0; quad < kGroupQuads; quad += kRunQuads) {
          add_run(dots, weights, inputs, chunk, part * kGroupQuads + quad, before_quad);
        }
        add_group(totals, weights, inputs, chunk, group,
                  [&](int r, int v) { return as<F32>(dots[r][v]) - rounder<Input>(inputs[r], chunk); });
      }
    }
    add_totals(sums, totals, inputs);
  }

  static constexpr bool kHasWideRuns = sizeof(Run) > sizeof(I32);
  static constexpr int kTileRows = kHasWideRuns       ? (kRunQuads == kChunkQuads && !Input.has_offset ? 4 : 3)
                                   : kRegisters == 32 ? 6
                                                      : 4;

  /// A hook that fetches later weights, and the inputs of the next tile.
  template <int Rows>
  QUERN_INLINE static auto fetching(const QuantizedSlice* inputs, GradualPrefetch& ahead) {
    return [inputs, &ahead](int chunk, int quad) {
      ahead.step<Rows>();
      if (quad == 0) prefetch_part<Rows * sizeof(QuantizedSlice), kSliceChunks>(inputs + Rows, chunk);
    };
  }

  /// Not inlined, so that formats with the same arithmetic share it.
  [[gnu::noinline, gnu::flatten]] static void add_for_many_rows(float* sums, const ExpandedSlice& weights,
                                                                const QuantizedSlice* inputs, int chunks, int rows,
                                                                GradualPrefetch ahead) {
    for_each_tile<kTileRows>(rows, [&](int row, auto size) {
      add_to<size>(sums + row * kStripRows, weights, inputs + row, chunks, fetching<size>(inputs + row, ahead));
    });
  }
};

}  // namespace quern::cpu::QUERN_TIER
