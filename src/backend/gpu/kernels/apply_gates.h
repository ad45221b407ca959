// Gate. Grid: rows, and columns by groups.

#include "backend/gpu/kernels/common.h"

KERNEL void apply_gates(GLOBAL const float* gates, int has_one_gate, int activation, GLOBAL float* values, int width) {
  const int column = group_y() * GROUP + item();
  if (column >= width) return;
  const int64_t index = (int64_t)group_x() * width + column;
  values[index] = activate(activation, gates[has_one_gate ? group_x() : index], values[index]);
}
