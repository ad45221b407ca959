#pragma once

// Inputs of products with block formats, as signed bytes.
//
// A scale for every 32 inputs would cost the inner loop a multiplication, and one for the whole slice would let an
// outlier coarsen all 256. So a slice has one scale, and each chunk of 32 a power of two on top, which the inner loop
// applies by adding to a float's exponent.

#include "backend/cpu/kernels/strip.h"

namespace quern::cpu::QUERN_TIER {

constexpr int kChunkColumns = 32;
constexpr int kChunkQuads = kChunkColumns / 4;
constexpr int kSliceChunks = kSliceColumns / kChunkColumns;

/// input = scale * 2^shift * code, with codes from -127 to 127.
struct alignas(kCacheLine) QuantizedSlice {
  int8_t codes[kSliceColumns];
  /// For each group of weights, what the sum of its codes adds to the product: the integer -zero * sum, or in a format
  /// with offsets the float 2^shift * sum.
  int32_t corrections[kSliceColumns / 16];
  int32_t exponents[kSliceChunks];  ///< shift << 23
  float scale;
};

template <int GroupWeights, int Zero, bool HasOffset>
void quantize_slice(const float* inputs, int chunks, QuantizedSlice& slice) {
  constexpr int kMaxShift = 7;
  float peaks[kSliceChunks];
  float slice_peak = 0x1p-100F;
  F32 poison = {};  // NaN if any input is not finite, which bytes could not pass on
  for (int chunk = 0; chunk < chunks; ++chunk) {
    F32 peak = {};
    QUERN_UNROLL for (int i = 0; i < kChunkColumns; i += kLanes) {
      const F32 x = load<F32>(inputs + chunk * kChunkColumns + i);
      peak = max(peak, abs(x));
      poison += x - x;  // NOLINT(misc-redundant-expression)
    }
    peaks[chunk] = max_of_lanes(peak);
    slice_peak = peaks[chunk] > slice_peak ? peaks[chunk] : slice_peak;
  }
  slice.scale = slice_peak / (127 << kMaxShift) + sum_of_lanes(poison);
  const float coarsest_factor = 127 / slice_peak;

  for (int chunk = 0; chunk < chunks; ++chunk) {
    const int doublings = at_most(kMaxShift, (as<int32_t>(slice_peak) - as<int32_t>(peaks[chunk])) >> 23);
    const int shift = kMaxShift - doublings;
    const F32 factor = splat(coarsest_factor * (1 << doublings));
    slice.exponents[chunk] = shift << 23;
    QUERN_UNROLL for (int offset = 0; offset < kChunkColumns; offset += GroupWeights) {
      const int first = chunk * kChunkColumns + offset;
      I32 sums = {};
      QUERN_UNROLL for (int i = 0; i < GroupWeights; i += kLanes) {
        const I32 codes = as<I32>(fma(load<F32>(inputs + first + i), factor, splat(kRounder))) - as<int32_t>(kRounder);
        store(slice.codes + first + i, narrow(codes));
        sums += codes;
      }
      const int32_t sum = sum_of_lanes(sums);
      slice.corrections[first / GroupWeights] = HasOffset ? as<int32_t>(static_cast<float>(sum << shift)) : -Zero * sum;
    }
  }
}

template <int GroupWeights, int Zero, bool HasOffset>
void quantize_row(const float* row, int columns, uint8_t* first_slice, int64_t slice_stride) {
  for (int first = 0; first < columns; first += kSliceColumns, first_slice += slice_stride) {
    quantize_slice<GroupWeights, Zero, HasOffset>(row + first, at_most(kSliceColumns, columns - first) / kChunkColumns,
                                                  *reinterpret_cast<QuantizedSlice*>(first_slice));
  }
}

}  // namespace quern::cpu::QUERN_TIER
