// Copies one item of an array over another: a slot of an op's state, or a page of a cache layer.
// Grid: an item's words by groups.

#include "backend/gpu/kernels/common.h"

KERNEL void copy_within(GLOBAL uint32_t* array, int words, int from, int to) {
  const int index = group_x() * GROUP + item();
  if (index < words) array[(int64_t)to * words + index] = array[(int64_t)from * words + index];
}
