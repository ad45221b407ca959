// Sums a group's inputs, to check the exchanges within sub-groups. Grid: one group.

#include "backend/gpu/kernels/reduce.h"

KERNEL void lane_trial(GLOBAL const float* inputs, GLOBAL float* output) {
  LOCAL_ARRAY(float, shared, GROUP);
  output[item()] = reduce_group(kSum, inputs[item()], shared);
}
