// Embed. Grid: rows, and chunks by groups.

#include "backend/gpu/kernels/weights.h"

KERNEL void embed(WEIGHT_PARAMETERS, GLOBAL const PassRow* rows, int first_column, float scale, GLOBAL float* output,
                  int width) {
  const int token = rows[group_x()].token;
  const int index = first_column / kChunk + group_y() * GROUP + item();
  const int start = index * kChunk - first_column;
  if (start >= width || !HOLDS_STRIP(token / kStripRows)) return;
  const Chunk chunk = load_chunk(STRIP(token / kStripRows), index, token % kStripRows);
  output += (int64_t)group_x() * width;
  UNROLLED_FOR (int i = 0; i < kChunk; ++i) {
    if (start + i >= 0 && start + i < width) output[start + i] = chunk_weight(&chunk, i) * scale;
  }
}
