#pragma once

// Products with many rows on tiers whose vectors have four lanes. A strip is narrow there, and spreading a number over
// the lanes takes a turn from the multipliers. So a slice of several strips is expanded into a panel, and each tile of
// input rows is laid out once for all of them, such that the inner loop only loads whole vectors.
//
// A vector of sums holds kPanelRows rows, each with kLanes / kPanelRows outputs. A step covers kPanelRows quads.
// The arithmetic is SliceProduct's, and so are the bits.

#include "backend/cpu/kernels/slice_product.h"

namespace quern::cpu::QUERN_TIER {

/// `Together` is the tier's kPanelRows.
template <int Together, InputCoding Input>
class PanelProduct {
  static constexpr int kPanelStrips = 8;  ///< They and a tile take half of a 64 KiB L1.
  static constexpr int kGroups = kSliceColumns / Input.group_weights;
  static constexpr int kChunkGroups = kChunkColumns / Input.group_weights;
  static constexpr int kChunkSteps = kChunkQuads / Together;
  static constexpr int kChunkVectors = kChunkColumns * Together / sizeof(I32);
  static constexpr int kWidth = kStripVectors * Together;  ///< vectors of sums for a band of `Together` rows
  static constexpr int kTileBands = 6 / Together;

 public:
  /// A slice of a strip, with signed levels.
  struct Weights {
    U32 levels[kSliceChunks][kChunkSteps][kWidth];
    F32 factors[kGroups][1 + Input.has_offset][kWidth];
  };

  template <int Zero, class Slice>
  QUERN_INLINE static void expand(const Slice& slice, int chunks, Weights& weights) {
    const I32 less_zero = splat(as<int32_t>(0x01010101U * static_cast<uint8_t>(-Zero)));
    for (int chunk = 0; chunk < chunks; ++chunk) {
      QUERN_UNROLLED_FOR (int v = 0; v < kStripVectors; ++v) {
        QUERN_UNROLLED_FOR (int step = 0; step < kChunkSteps; ++step) {
          const auto quad = [&](int i) { return add_bytes(slice.levels(chunk, step * Together + i, v), less_zero); };
          U32* levels = weights.levels[chunk][step] + v * Together;
          const auto first = quad(0);
          if constexpr (Together == 1) {
            levels[0] = first;
          } else {
            const auto second = quad(1);
            levels[0] = __builtin_shufflevector(first, second, 0, 4, 1, 5);
            levels[1] = __builtin_shufflevector(first, second, 2, 6, 3, 7);
          }
        }
      }
    }
    for (int group = 0; group < chunks * kChunkGroups; ++group) {
      QUERN_UNROLLED_FOR (int factor = 0; factor <= Input.has_offset; ++factor) {
        QUERN_UNROLLED_FOR (int w = 0; w < kWidth; ++w) {
          const F32 factors = slice.factor(factor, group, w / Together);
          weights.factors[group][factor][w] = side_by_side(factors, factors, w % Together);
        }
      }
    }
  }

  using Expand = void (*)(const uint8_t* packed, int chunks, Weights& weights);

  /// Not inlined, so that formats with the same arithmetic share it.
  [[gnu::noinline, gnu::flatten]] static void multiply(const MatrixPiece& piece, int slice_bytes, Expand expand_slice) {
    Weights panel[kPanelStrips];
    for (int slice = 0; slice * kSliceColumns < piece.columns; ++slice) {
      const auto* inputs = reinterpret_cast<const QuantizedSlice*>(piece.inputs + slice * piece.slice_stride);
      const int chunks = at_most(kSliceColumns, piece.columns - slice * kSliceColumns) / kChunkColumns;
      for (int first = 0; first < piece.strips; first += kPanelStrips) {
        const int strips = at_most(kPanelStrips, piece.strips - first);
        const uint8_t* packed = piece.weights + first * piece.strip_stride + int64_t{slice} * slice_bytes;
        for (int strip = 0; strip < strips; ++strip)
          expand_slice(packed + strip * piece.strip_stride, chunks, panel[strip]);
        int fetched = 0;  // bytes of each strip's next slice
        for (int row = 0; row < piece.rows; row += kTileBands * Together) {
          const int rows = at_most(kTileBands * Together, piece.rows - row);
          const int due = slice_bytes * (row + rows) / piece.rows;
          with_constant<kTileBands>((rows + Together - 1) / Together, [&](auto bands) {
            const Tile<bands> tile(inputs + row, rows, chunks);
            for (int strip = 0; strip < strips; ++strip) {
              for (int at = fetched; at < due; at += kCacheLine)
                prefetch<Cache::kL2>(packed + strip * piece.strip_stride + slice_bytes + at);
              prefetch_part<kTileBands * Together * sizeof(QuantizedSlice), kPanelStrips>(inputs + row + rows, strip);
              tile.add_products(strip_sums(piece, first + strip, row), panel[strip]);
            }
          });
          fetched = due;
        }
      }
    }
  }

 private:
  /// With two rows together: the low (0) or high (1) halves of two vectors. With one: the first vector.
  template <class Vector>
  QUERN_INLINE static Vector side_by_side(Vector a, Vector b, int half) {
    if constexpr (Together == 1) {
      return a;
    } else {
      return half == 0 ? __builtin_shufflevector(a, b, 0, 1, 4, 5) : __builtin_shufflevector(a, b, 2, 3, 6, 7);
    }
  }

  /// A slice of some bands of input rows. The last row stands in for one that a band lacks.
  template <int Bands>
  class Tile {
   public:
    QUERN_INLINE Tile(const QuantizedSlice* inputs, int rows, int chunks)
        : inputs_(inputs), rows_(rows), chunk_count_(chunks) {
#pragma GCC unroll 1
      for (int band = 0; band < Bands; ++band) {
        const QuantizedSlice& a = inputs[band * Together];
        const QuantizedSlice& b = inputs[at_most(rows, (band + 1) * Together) - 1];
        for (int chunk = 0; chunk < chunks; ++chunk) {
          Chunk& target = chunks_[chunk][band];
          QUERN_UNROLLED_FOR (int i = 0; i < kChunkVectors; ++i) {
            const int at = chunk * kChunkColumns + i / Together * sizeof(I32);
            target.codes[i] = side_by_side(load<I32>(a.codes + at), load<I32>(b.codes + at), i % Together);
          }
          target.steps = side_by_side(splat(a.steps[chunk]), splat(b.steps[chunk]), 0);
          target.rounders = Input.exact_steps ? splat(kRounder) : target.steps;
          QUERN_UNROLLED_FOR (int part = 0; part < (Input.has_offset ? kChunkGroups : 0); ++part) {
            const int group = chunk * kChunkGroups + part;
            target.sums[part] = as<F32>(side_by_side(splat(a.corrections[group]), splat(b.corrections[group]), 0));
          }
        }
      }
    }

    [[gnu::noinline]] void add_products(float* sums, const Weights& weights) const {
      F32 totals[Bands][kWidth] = {};
#pragma GCC unroll 1
      for (int chunk = 0; chunk < chunk_count_; ++chunk) {
        QUERN_UNROLLED_FOR (int part = 0; part < kChunkGroups; ++part) add_group(totals, weights, chunk, part);
      }
      QUERN_UNROLLED_FOR (int r = 0; r < Bands * Together; ++r) {
        if (r == rows_) break;
        QUERN_UNROLLED_FOR (int v = 0; v < kStripVectors; ++v) {
          const F32* pieces = totals[r / Together] + v * Together;
          add_total<Input>(sums + r * kStripRows + v * kLanes,
                           side_by_side(pieces[0], pieces[Together - 1], r % Together), inputs_[r]);
        }
      }
    }

   private:
    struct Chunk {
      I32 codes[kChunkVectors];
      F32 rounders;
      F32 steps;
      F32 sums[kChunkGroups];
    };

    /// Loading it anew costs the multipliers nothing, unlike a copy, and takes no register meanwhile.
    QUERN_INLINE static F32 reload(const F32& vector) { return *const_cast<const volatile F32*>(&vector); }

    QUERN_INLINE void add_group(F32 (&totals)[Bands][kWidth], const Weights& weights, int chunk, int part) const {
      constexpr int kGroupSteps = kChunkSteps / kChunkGroups;
      const Chunk* inputs = chunks_[chunk];
      I32 dots[Bands][kWidth];
      QUERN_UNROLLED_FOR (int band = 0; band < Bands; ++band) {
        QUERN_UNROLLED_FOR (int w = 0; w < kWidth; ++w) dots[band][w] = as<I32>(reload(inputs[band].rounders));
      }
      QUERN_UNROLLED_FOR (int step = part * kGroupSteps; step < (part + 1) * kGroupSteps; ++step) {
        QUERN_UNROLLED_FOR (int w = 0; w < kWidth; ++w) {
          QUERN_UNROLLED_FOR (int band = 0; band < Bands; ++band) {
            dots[band][w] = add_panel_products(dots[band][w], weights.levels[chunk][step][w],
                                               inputs[band].codes[step * kChunkVectors / kChunkSteps], step);
          }
        }
      }
      const auto& factors = weights.factors[chunk * kChunkGroups + part];
      QUERN_UNROLLED_FOR (int band = 0; band < Bands; ++band) {
        const F32 rounders = reload(inputs[band].rounders);
        QUERN_UNROLLED_FOR (int w = 0; w < kWidth; ++w) {
          totals[band][w] =
              add_scaled_dots<Input>(totals[band][w], as<F32>(dots[band][w]) - rounders, factors[0][w],
                                     factors[Input.has_offset][w], inputs[band].steps, inputs[band].sums[part]);
        }
      }
    }

    Chunk chunks_[kSliceChunks][Bands];
    const QuantizedSlice* inputs_;
    int rows_;
    int chunk_count_;
  };
};

}  // namespace quern::cpu::QUERN_TIER
