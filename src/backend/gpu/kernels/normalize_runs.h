// Normalize. Grid: the runs of `size` values in all rows.

#include "backend/gpu/kernels/reduce.h"

KERNEL void normalize_runs(GLOBAL const float* input, int size, GLOBAL const float* norm, float epsilon,
                           int accumulates, float scale, GLOBAL float* output) {
  LOCAL_ARRAY(float, shared, GROUP);
  input += (int64_t)group_x() * size;
  output += (int64_t)group_x() * size;
  const float factor = NORMALIZES ? norm_factor(own_squares(input, size), size, epsilon, shared) : 1;
  for (int i = item(); i < size; i += GROUP)
    output[i] = ((NORMALIZES ? input[i] * factor * norm[i] : input[i]) + (accumulates ? output[i] : 0)) * scale;
}
