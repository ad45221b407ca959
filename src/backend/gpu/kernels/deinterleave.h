// Deinterleave. Grid: the pairs of runs in all rows.

#include "backend/gpu/kernels/common.h"

KERNEL void deinterleave(GLOBAL const float* input, int run, GLOBAL float* first, GLOBAL float* second) {
  const int64_t start = (int64_t)group_x() * run;
  for (int i = item(); i < run; i += GROUP) {
    first[start + i] = input[2 * start + i];
    second[start + i] = input[2 * start + run + i];
  }
}
