// Only reads, to time the memory. Grid: runs of GROUP * ITEM_PIECES pieces.

#include "backend/gpu/kernels/common.h"

KERNEL void read_memory(GLOBAL const uint4* pieces, GLOBAL uint32_t* never_written) {
  pieces += (int64_t)group_x() * GROUP * ITEM_PIECES + item();
  uint32_t bits = 0;
  UNROLLED_FOR (int i = 0; i < ITEM_PIECES; ++i) {
    const uint4 piece = pieces[i * GROUP];
    bits |= piece.x | piece.y | piece.z | piece.w;
  }
  if (bits == 0) *never_written = bits;
}
