// Normalizes rows and pads them with zeros, as octets. Grid: rows.

#include "backend/gpu/kernels/octet.h"
#include "backend/gpu/kernels/reduce.h"

/// Real inputs can overflow F16, so a row of those is scaled by a power of two to a peak near 2^14.
KERNEL void scale_inputs(GLOBAL const float* input, int width, GLOBAL const float* norm, float epsilon,
                         GLOBAL uint4* output, int output_pieces, GLOBAL float* scales) {
  LOCAL_ARRAY(float, shared, GROUP);
  input += (int64_t)group_x() * width;
  output += (int64_t)group_x() * output_pieces;
  float factor = NORMALIZES ? norm_factor(own_squares(input, width), width, epsilon, shared) : 1;
  float scale = 1;
  if (TILE_HALVES) {
    float peak = 0;
    for (int i = item(); i < width; i += GROUP)
      peak = fmax(peak, from_bits(magnitude_bits(NORMALIZES ? input[i] * norm[i] : input[i])));
    const uint32_t exponent = to_bits(reduce_group(kPeak, peak, shared) * factor) >> 23;
    scale = from_bits((min(max(exponent, 64U), 254U) - 13) << 23);
    factor /= scale;
  }
  if (item() == 0) scales[group_x()] = scale;
  for (int first = 8 * item(); first / 8 * OCTET_PIECES < output_pieces; first += 8 * GROUP) {
    float values[8];
    UNROLLED_FOR (int i = 0; i < 8; ++i)
      values[i] = first + i >= width ? 0 : input[first + i] * factor * (NORMALIZES ? norm[first + i] : 1);
    const Octet octet = make_octet(values);
    UNROLLED_FOR (int i = 0; i < OCTET_PIECES; ++i) output[first / 8 * OCTET_PIECES + i] = octet.pieces[i];
  }
}
