// KeepOutputRows. An item takes a whole column, because a row may move to where an earlier one stood. Grid: columns by
// groups.

#include "backend/gpu/kernels/common.h"

KERNEL void keep_rows(GLOBAL const PassRow* rows, int count, GLOBAL float* values, int width) {
  const int column = group_x() * GROUP + item();
  if (column >= width) return;
  for (int row = 0; row < count; ++row)
    values[(int64_t)row * width + column] = values[(int64_t)rows[row].batch_row * width + column];
}
