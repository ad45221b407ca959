// Normalizes rows and rounds them to bytes, for multiply_rows. An item takes one chunk. Grid: rows, and chunks by
// groups.

#include "backend/gpu/kernels/reduce.h"

/// A chunk's last piece is its scale, and then the sum of all its rounded values and those of each half.
KERNEL void quantize_inputs(GLOBAL const float* input, int width, GLOBAL const float* norm, float epsilon,
                            GLOBAL uint4* output, int output_pieces) {
  LOCAL_ARRAY(float, shared, GROUP);
  input += (int64_t)group_x() * width;
  const float factor = NORMALIZES ? norm_factor(own_squares(input, width), width, epsilon, shared) : 1;
  const int chunk = group_y() * GROUP + item();
  if (chunk * kChunkPieces >= output_pieces) return;

  float values[kChunk];
  uint32_t peak = 0;
  UNROLLED_FOR (int i = 0; i < kChunk; ++i) {
    const int column = chunk * kChunk + i;
    values[i] = column >= width ? 0 : NORMALIZES ? input[column] * factor * norm[column] : input[column];
    peak = max(peak, magnitude_bits(values[i]));
  }
  const float scale = from_bits(peak) / 127;
  const float inverse = scale >= 0x1p-126F ? 1 / scale : 0;
  uint32_t codes[kChunk / 4] = {0};
  int sums[2] = {0, 0};
  UNROLLED_FOR (int i = 0; i < kChunk; ++i) {
    // In this sum, the rounded value stands in the low bits.
    const uint32_t code = to_bits(fma(values[i], inverse, 0x1.8p23F)) & 255;
    codes[i / 4] |= code << 8 * (i % 4);
    sums[i / (kChunk / 2)] += (int8_t)code;
  }
  output += (int64_t)group_x() * output_pieces + chunk * kChunkPieces;
  output[0] = piece_of(codes[0], codes[1], codes[2], codes[3]);
  output[1] = piece_of(codes[4], codes[5], codes[6], codes[7]);
  output[2] = piece_of(to_bits(scale), to_bits(scale * (sums[0] + sums[1])), to_bits(scale * sums[0]),
                       to_bits(scale * sums[1]));
}
