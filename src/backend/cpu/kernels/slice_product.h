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
        runs[r][v] = ByteDot::add(runs[r][v], codes[v], inputs[r].quad(chunk, quad));
      }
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
      F32& total = totals[r][v];
      total = fma(dot(r, v), times_step<Input>(factors[0][v], inputs[r].steps[chunk]), total);
      if (Input.has_offset) total = fma(factors[1][v], splat(as<float>(inputs[r].corrections[group])), total);
    }
  }

  template <int Rows>
  QUERN_INLINE static void add_totals(float* sums, const F32 (&totals)[Rows][kStripVectors],
                                      const QuantizedSlice* inputs) {
    QUERN_EACH_OF_TILE (r, v) {
      float* target = sums + r * kStripRows + v * kLanes;
      store(target, load<F32>(target) + (Input.exact_steps ? totals[r][v] : totals[r][v] * inputs[r].scale));
    }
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
        add_group(totals, weights, inputs, chunk, group, [&](int r, int v) { return to_float(dots[r][v]); });
      }
    }
    add_totals(sums, totals, inputs);
  }

  static constexpr int kTileRows = kRegisters == 32 ? 6 : 4;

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
