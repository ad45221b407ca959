// Rope. Grid: rows, and heads.

#include "backend/gpu/kernels/reduce.h"

/// `turns` are the frequencies in 2^-64 of a turn. Their products with a position wrap round exactly, where a float's
/// would lose the angle far into a context.
KERNEL void rope(GLOBAL const PassRow* rows, GLOBAL const uint64_t* turns, int pairs, int is_adjacent, float magnitude,
                 GLOBAL const float* norm, float epsilon, GLOBAL float* heads, int width, int size) {
  LOCAL_ARRAY(float, shared, GROUP);
  GLOBAL float* head = heads + (int64_t)group_x() * width + group_y() * size;
  const int stride = is_adjacent ? 2 : 1;
  const int apart = is_adjacent ? 1 : pairs;
  float factor = 1;
  if (NORMALIZES) {
    // An item reads only the values that it will write.
    float squares = own_squares(head + 2 * pairs, size - 2 * pairs);
    for (int i = item() * stride; i < pairs * stride; i += GROUP * stride)
      squares += head[i] * head[i] + head[i + apart] * head[i + apart];
    factor = norm_factor(squares, size, epsilon, shared);
    for (int i = 2 * pairs + item(); i < size; i += GROUP) head[i] *= factor * norm[i];
  }
  for (int pair = item(); pair < pairs; pair += GROUP) {
    const int i = pair * stride;
    const float half_turns = (int)(uint32_t)(turns[pair] * (uint64_t)rows[group_x()].position >> 32) * 0x1p-31F;
    const float cosine = magnitude * cospi(half_turns);
    const float sine = magnitude * sinpi(half_turns);
    const float x = NORMALIZES ? head[i] * factor * norm[i] : head[i];
    const float y = NORMALIZES ? head[i + apart] * factor * norm[i + apart] : head[i + apart];
    head[i] = x * cosine - y * sine;
    head[i + apart] = x * sine + y * cosine;
  }
}
