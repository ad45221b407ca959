#pragma once

// Winograd's inner product, for CPUs on which adding bytes leaves the multipliers free. For two quads a and b of inputs
// x and weights w, one dot product does the work of two:
//
//   (xa + wb) . (xb + wa) = xa . wa + xb . wb + xa . xb + wa . wb
//
// The last two terms each depend on one side only, and are taken off. It is all exact, so the bits are SliceProduct's.

#include "backend/cpu/kernels/slice_product.h"

namespace quern::cpu::QUERN_TIER {

template <class ByteDot, InputCoding Input>
struct PairedProduct {
  using Plain = SliceProduct<ByteDot, Input>;

  static constexpr int kTileRows = 4;

  /// Sums start from the bits of kRounder, so that one subtraction makes them floats and takes off the inputs' term.
  using Starts = I32[kSliceChunks][kStripVectors];

  /// Shifts the paired levels such that adding an input gives an unsigned byte for b, and a signed one for a.
  QUERN_INLINE static void pair_up(ExpandedSlice& weights, int chunks, Starts& starts) {
    for (int chunk = 0; chunk < chunks; ++chunk) {
      QUERN_UNROLLED_FOR (int v = 0; v < kStripVectors; ++v) {
        I32 products = {};
        QUERN_UNROLLED_FOR (int quad = 0; quad < kQuadPairs; ++quad) {
          U32& a = weights.all_levels[chunk][quad][v];
          U32& b = weights.all_levels[chunk][quad + kHalfQuads][v];
          a = add_bytes(a, splat(as<int32_t>(0x01010101U * (Input.largest + 128))));
          b = add_bytes(b, splat(as<int32_t>(0x01010101U * Input.largest)));
          products = ByteDot::add(products, b, as<I32>(a));
        }
        starts[chunk][v] = as<int32_t>(kRounder) - products;
      }
    }
  }

  template <int Rows, class Hook>
  QUERN_INLINE static void add_to(float* sums, const ExpandedSlice& weights, const Starts& starts,
                                  const QuantizedSlice* inputs, int chunks, const Hook& before_quad) {
    F32 totals[Rows][kStripVectors] = {};
#pragma GCC unroll 1
    for (int chunk = 0; chunk < chunks; ++chunk) {
      I32 dots[Rows][kStripVectors];
      QUERN_EACH_OF_TILE (r, v) dots[r][v] = starts[chunk][v];
      // The two quads that stay apart go between the pairs, so that the additions are spread evenly.
      QUERN_UNROLLED_FOR (int a = 0; a < kQuadPairs; ++a) {
        const int b = a + kHalfQuads;
        before_quad(chunk, a);
        before_quad(chunk, b);
        QUERN_EACH_OF_TILE (r, v) {
          const U32 shifted_a = add_bytes(weights.levels(chunk, a, v), inputs[r].quad(chunk, b));
          const U32 shifted_b = add_bytes(weights.levels(chunk, b, v), inputs[r].quad(chunk, a));
          dots[r][v] = ByteDot::add(dots[r][v], shifted_b, as<I32>(shifted_a));
        }
        if (const int apart = kQuadPairs + a * kHalfQuads; apart < kChunkQuads) {
          before_quad(chunk, apart);
          QUERN_EACH_OF_TILE (r, v)
            dots[r][v] = ByteDot::add(dots[r][v], weights.levels(chunk, apart, v), inputs[r].quad(chunk, apart));
        }
      }
      Plain::add_group(totals, weights, inputs, chunk, chunk, [&](int r, int v) {
        return as<F32>(dots[r][v]) - as<float>(inputs[r].corrections[kSliceChunks + chunk]);
      });
    }
    Plain::add_totals(sums, totals, inputs);
  }

  [[gnu::noinline, gnu::flatten]] static void add_for_many_rows(float* sums, ExpandedSlice& weights,
                                                                const QuantizedSlice* inputs, int chunks, int rows,
                                                                GradualPrefetch ahead) {
    Starts starts;
    pair_up(weights, chunks, starts);
    for_each_tile<kTileRows>(rows, [&](int row, auto size) {
      add_to<size>(sums + row * kStripRows, weights, starts, inputs + row, chunks,
                   Plain::template fetching<size>(inputs + row, ahead));
    });
  }
};

}  // namespace quern::cpu::QUERN_TIER
