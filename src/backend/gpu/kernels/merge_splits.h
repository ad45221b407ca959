// Joins what attend_splits leaves, and counts each sink once. There are at most GROUP splits. Grid: rows, and heads.

#include "backend/gpu/kernels/reduce.h"

KERNEL void merge_splits(GLOBAL const int* single_rows, int splits, GLOBAL const float* partials, int heads, int size,
                         GLOBAL const float* sinks, GLOBAL float* output) {
  LOCAL_ARRAY(float, shared, GROUP);
  partials += ((int64_t)group_x() * heads + group_y()) * splits * (size + 2);
  output += ((int64_t)single_rows[group_x()] * heads + group_y()) * size;
  const bool has_split = item() < splits;
  const float own_peak = has_split ? partials[item() * (size + 2) + size] : kNoScore;
  const float peak = reduce_group(kPeak, own_peak, shared);
  const float factor = exp(own_peak - peak);
  const float total = reduce_group(kSum, has_split ? factor * partials[item() * (size + 2) + size + 1] : 0, shared);
  shared[item()] = factor / (total + (sinks ? exp(sinks[group_y()] - peak) : 0));
  synchronize();
  for (int value = item(); value < size; value += GROUP) {
    float sum = 0;
    for (int split = 0; split < splits; ++split) sum = fma(shared[split], partials[split * (size + 2) + value], sum);
    output[value] = sum;
  }
}
