// Copies one op's recurrent state. Grid: its values by groups.

#include "backend/gpu/kernels/common.h"

KERNEL void copy_slot(GLOBAL float* slots, int size, int from, int to) {
  const int index = group_x() * GROUP + item();
  if (index < size) slots[(int64_t)to * size + index] = slots[(int64_t)from * size + index];
}
