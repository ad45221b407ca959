// A matrix times 1 to 8 rows, straight from the weights. A group takes one strip: an item has one of its rows, and
// every so many of that row's units. Grid: strips, and sets of ROWS routes.

#include "backend/gpu/kernels/product.h"
#include "backend/gpu/kernels/reduce.h"

#if STORAGE == kBlocks

#define INPUT_CHUNK_PIECES kChunkPieces

/// The input is as quantize_inputs leaves it.
FUNCTION float add_chunk(float sum, const Chunk* chunk, GLOBAL const uint4* input) {
  uint32_t codes[kChunk / 4];
  store_words(input[0], codes);
  store_words(input[1], codes + 4);
  const uint4 scale_and_sums = input[2];
  int dots[2] = {0, 0};
  UNROLLED_FOR (int quad = 0; quad < kChunk / 4; ++quad) {
    const int group = 4 * quad / GROUP_WEIGHTS;
    dots[group] = dot_bytes(chunk->levels[quad], codes[quad], dots[group]);
  }
  float scaled = chunk->scales[0] * dots[0];
  if (GROUP_WEIGHTS < kChunk) scaled = fma(chunk->scales[1], (float)dots[1], scaled);
  sum = fma(scaled, from_bits(scale_and_sums.x), sum);
  if (!HAS_OFFSET) return sum;
  if (GROUP_WEIGHTS == kChunk) return fma(chunk->offsets[0], from_bits(scale_and_sums.y), sum);
  return fma(chunk->offsets[0], from_bits(scale_and_sums.z), fma(chunk->offsets[1], from_bits(scale_and_sums.w), sum));
}

#else

#define INPUT_CHUNK_PIECES (kChunk / 4)

/// The input is floats.
FUNCTION float add_chunk(float sum, const Chunk* chunk, GLOBAL const uint4* input) {
  UNROLLED_FOR (int quad = 0; quad < kChunk / 4; ++quad) {
    uint32_t values[4];
    store_words(input[quad], values);
    UNROLLED_FOR (int i = 0; i < 4; ++i) sum = fma(chunk_weight(chunk, 4 * quad + i), from_bits(values[i]), sum);
  }
  return sum;
}

#endif

#define TEAM (SUB_GROUP > kStripRows ? SUB_GROUP : kStripRows)  // items whose sums add up without local memory

KERNEL void multiply_rows(PRODUCT_PARAMETERS) {
  LOCAL_ARRAY(float, partial_sums, GROUP / TEAM * ROWS * kStripRows);
  const int first_route = group_y() * ROWS;
  const int strip = route_at(routes, first_route, rows).expert * MATRIX_STRIPS + group_x();
  const bool has_work = HOLDS_STRIP(strip);

  float sums[ROWS];
  int input_starts[ROWS];
  UNROLLED_FOR (int row = 0; row < ROWS; ++row) {
    sums[row] = 0;
    input_starts[row] = INPUT_ROW(route_at(routes, first_route + row, rows)) * input_pieces;
  }
#pragma unroll 1
  for (int index = item_down(kStripRows); index < (has_work ? units : 0); index += GROUP / kStripRows) {
    const Unit unit = load_unit(STRIP(strip), index, item_across(kStripRows));
    GLOBAL const uint4* input = inputs + index * (UNIT_CHUNKS * INPUT_CHUNK_PIECES);
    // If this is unrolled for many rows, compilers load all of their inputs first, and run out of registers.
#if ROWS > 2
#pragma unroll 1
#else
#pragma unroll
#endif
    for (int place = 0; place < UNIT_CHUNKS; ++place) {
      const Chunk chunk = pick_chunk(&unit, place);
      UNROLLED_FOR (int row = 0; row < ROWS; ++row)
        sums[row] = add_chunk(sums[row], &chunk, input + input_starts[row] + place * INPUT_CHUNK_PIECES);
    }
  }

  UNROLLED_FOR (int row = 0; row < ROWS; ++row) {
    const float sum = reduce_lanes(kSum, sums[row], kStripRows, TEAM);
    if (item_across(TEAM) < kStripRows)
      partial_sums[(item_down(TEAM) * ROWS + row) * kStripRows + item_across(TEAM)] = sum;
  }
  synchronize();
  for (uint32_t result = item(); result < ROWS * kStripRows; result += GROUP) {
    float sum = 0;
    UNROLLED_FOR (int team = 0; team < GROUP / TEAM; ++team) sum += partial_sums[team * ROWS * kStripRows + result];
    const Route route = route_at(routes, first_route + result / kStripRows, rows);
    const int column = group_x() * kStripRows + result % kStripRows;
    if (has_work && route.expert >= 0 && column < width) WRITE_RESULT(route, column, sum);
  }
}
