#pragma once

// Inputs of products with block formats, as signed bytes.
//
// A scale for every 32 inputs would cost the inner loop a multiplication, and one for the whole slice would let an
// outlier coarsen all 256. So a slice has one scale, and each chunk of 32 a power of two on top, which comes free:
// integer sums start from the bits of kRounder times that step, so that taking the same float off again leaves them as
// floats, scaled. Each chunk gets an exact step, and the multiplication, only for 8-bit
// weights, which are fine enough for the difference to show, and for a PairedProduct, whose codes have a smaller range.

#include "backend/cpu/kernels/strip.h"

namespace quern::cpu::QUERN_TIER {

constexpr int kChunkColumns = 32;
constexpr int kChunkQuads = kChunkColumns / 4;
constexpr int kSliceChunks = kSliceColumns / kChunkColumns;

/// A PairedProduct takes this many of a chunk's first quads together with those half a chunk on. Leaving one pair
/// apart evens out its multiplications and additions.
constexpr int kQuadPairs = 3;
constexpr int kHalfQuads = kChunkQuads / 2;

/// What a weight format wants of its inputs.
struct InputCoding {
  int group_weights;
  int zero;  ///< of the weights' codes, as the inner loop sees them
  bool has_offset;
  bool exact_steps;  ///< whether a chunk's step is any float, and not only a power of two
  int largest;       ///< code; below 127 for a PairedProduct
};

/// input = scale * step * code, with a step for each chunk and codes of at most InputCoding::largest in size.
struct alignas(kCacheLine) QuantizedSlice {
  int8_t codes[kSliceColumns];
  /// For each group of weights, what the sum of its codes adds to the product: rounder()'s bits less zero * sum, or in
  /// a format with offsets the float step * sum. For a PairedProduct, the second half has the floats that it takes off.
  int32_t corrections[kSliceColumns / 16];
  float steps[kSliceChunks];  ///< times kRounder, unless they are exact
  float scale;                ///< unused with exact steps

  QUERN_INLINE I32 quad(int chunk, int quad) const {
    return splat(load<int32_t>(codes + chunk * kChunkColumns + 4 * quad));
  }
};

template <InputCoding Input>
QUERN_INLINE float rounder(const QuantizedSlice& slice, int chunk) {
  return Input.exact_steps ? kRounder : slice.steps[chunk];
}

/// Adds a group's products to a slice's total. `steps` count only if they are exact, and `offsets` and `sums` only in a
/// format with offsets.
template <InputCoding Input>
QUERN_INLINE F32 add_scaled_dots(F32 total, F32 dots, F32 scales, F32 offsets, F32 steps, F32 sums) {
  total = fma(dots, Input.exact_steps ? scales * steps : scales, total);
  return Input.has_offset ? fma(offsets, sums, total) : total;
}

template <InputCoding Input>
QUERN_INLINE void add_total(float* sums, F32 total, const QuantizedSlice& slice) {
  store(sums, load<F32>(sums) + (Input.exact_steps ? total : total * slice.scale));
}

template <InputCoding Input>
void quantize_slice(const float* inputs, int chunks, QuantizedSlice& slice) {
  constexpr int kMaxShift = 7;
  constexpr float kLeastPeak = 0x1p-100F;
  float peaks[kSliceChunks];
  float slice_peak = 0;
  F32 poison = {};  // NaN if any input is not finite, which bytes could not pass on
  for (int chunk = 0; chunk < chunks; ++chunk) {
    F32 peak = splat(kLeastPeak);
    QUERN_UNROLLED_FOR (int i = 0; i < kChunkColumns; i += kLanes) {
      const F32 x = load<F32>(inputs + chunk * kChunkColumns + i);
      peak = max(peak, abs(x));
      poison += x - x;  // NOLINT(misc-redundant-expression)
    }
    peaks[chunk] = max_of_lanes(peak);
    slice_peak = peaks[chunk] > slice_peak ? peaks[chunk] : slice_peak;
  }
  const float scale = Input.exact_steps ? 1 : slice_peak / (127 << kMaxShift);
  const float zero_or_nan = sum_of_lanes(poison);
  slice.scale = scale + zero_or_nan;

  for (int chunk = 0; chunk < chunks; ++chunk) {
    const int shift = kMaxShift - at_most(kMaxShift, (as<int32_t>(slice_peak) - as<int32_t>(peaks[chunk])) >> 23);
    const float step = Input.exact_steps ? peaks[chunk] * (1.0F / Input.largest) + zero_or_nan : 1 << shift;
    const F32 factor = splat(1 / (scale * step));
    slice.steps[chunk] = Input.exact_steps ? step : step * kRounder;
    QUERN_UNROLLED_FOR (int offset = 0; offset < kChunkColumns; offset += Input.group_weights) {
      const int first = chunk * kChunkColumns + offset;
      I32 codes[kChunkColumns / kLanes];
      I32 sums = {};
      QUERN_UNROLLED_FOR (int i = 0; i < Input.group_weights; i += kLanes) {
        codes[i / kLanes] = rounded_product(load<F32>(inputs + first + i), factor);
        store(slice.codes + first + i, narrow(codes[i / kLanes]));
        sums += codes[i / kLanes];
      }
      const int32_t sum = sum_of_lanes(sums);
      slice.corrections[first / Input.group_weights] =
          Input.has_offset ? as<int32_t>(step * sum) : as<int32_t>(rounder<Input>(slice, chunk)) - Input.zero * sum;
      if constexpr (Input.largest < 127) {
        static_assert(Input.group_weights == 2 * kLanes);
        const I32 terms = codes[0] * (codes[1] + (Input.largest - 128)) + codes[1] * Input.largest;
        const int32_t surplus = sum_of_lanes(lane_numbers() < 4 * kQuadPairs ? terms : I32{}) + Input.zero * sum;
        slice.corrections[kSliceChunks + chunk] = as<int32_t>(kRounder) + surplus;
      }
    }
  }
}

template <InputCoding Input>
void quantize_row(const float* row, int columns, uint8_t* first_slice, int64_t slice_stride) {
  for (int first = 0; first < columns; first += kSliceColumns, first_slice += slice_stride) {
    const int chunks = at_most(kSliceColumns, columns - first) / kChunkColumns;
    quantize_slice<Input>(row + first, chunks, *reinterpret_cast<QuantizedSlice*>(first_slice));
  }
}

}  // namespace quern::cpu::QUERN_TIER
