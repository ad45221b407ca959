// Embed. Grid: rows, units by groups, and the chunks of a unit.

#include "backend/gpu/kernels/weights.h"

KERNEL void embed(WEIGHT_PARAMETERS, GLOBAL const PassRow* rows, int first_column, float scale, GLOBAL float* output,
                  int width) {
  const int token = rows[group_x()].token;
  const int index = first_column / UNIT_WEIGHTS + group_y() * GROUP + item();
  const int start = index * UNIT_WEIGHTS + group_z() * kChunk - first_column;
  if (start >= width || !HOLDS_STRIP(token / kStripRows)) return;
  const Chunk chunk = load_chunk(STRIP(token / kStripRows), index, group_z(), token % kStripRows);
  output += (int64_t)group_x() * width;
  UNROLLED_FOR (int i = 0; i < kChunk; ++i) {
    if (start + i >= 0 && start + i < width) output[start + i] = chunk_weight(&chunk, i) * scale;
  }
}
