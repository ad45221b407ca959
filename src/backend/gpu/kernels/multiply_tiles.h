// A matrix times many rows. A group expands TILE_DEPTH weights of TILE_COLUMNS outputs into a tile, and multiplies
// TILE_ROWS rows by it. Grid: tiles of routes, and tiles of outputs.

#include "backend/gpu/kernels/product.h"

#define ROW_OCTETS (TILE_DEPTH / 8)
#define ITEM_OCTETS ((TILE_ROWS * ROW_OCTETS + GROUP - 1) / GROUP)

/// The inputs and their scales are as scale_inputs leaves them.
KERNEL void multiply_tiles(PRODUCT_PARAMETERS, GLOBAL const float* input_scales) {
  LOCAL_ARRAY(TileValue, input_tile, TILE_VALUES(TILE_ROWS));
  LOCAL_ARRAY(TileValue, weight_tile, TILE_VALUES(TILE_COLUMNS));
  LOCAL_ARRAY(int, input_starts, TILE_ROWS);
  const uint32_t own = item();
  const int first_route = group_x() * TILE_ROWS;
  const int first_column = group_y() * TILE_COLUMNS;
  const int expert = route_at(routes, first_route, rows).expert;
  const int strip = expert * MATRIX_STRIPS + group_y() * (TILE_COLUMNS / kStripRows);
  const uint32_t depth = expert >= 0 && HOLDS_STRIP(strip) ? units * UNIT_WEIGHTS : 0;

  for (int row = own; row < TILE_ROWS; row += GROUP)
    input_starts[row] = INPUT_ROW(route_at(routes, first_route + row, rows)) * input_pieces;
  synchronize();
  TileSums sums;
  clear_tile(&sums);
#pragma unroll 1
  for (uint32_t first = 0; first < depth; first += TILE_DEPTH) {
    UNROLLED_FOR (int i = 0; i < ITEM_OCTETS; ++i) {
      const uint32_t task = own + i * GROUP;
      if (task >= TILE_ROWS * ROW_OCTETS) continue;
      const Octet octet =
          load_octet(inputs + (input_starts[task / ROW_OCTETS] + (first / 8 + task % ROW_OCTETS) * OCTET_PIECES));
      put_octet(input_tile, TILE_ROWS, task / ROW_OCTETS, task % ROW_OCTETS * 8, octet);
    }
    for (uint32_t task = own; task < TILE_COLUMNS * TILE_DEPTH / kChunk; task += GROUP) {
      const uint32_t column = task % TILE_COLUMNS;
      const uint32_t place = task / TILE_COLUMNS;
      const uint32_t held = first_column + (int)column < width ? column : 0;
      const Chunk chunk = load_chunk(STRIP(strip + held / kStripRows), first / kChunk + place, held % kStripRows);
      UNROLLED_FOR (int octet = 0; octet < kChunk; octet += 8) {
        float values[8];
        UNROLLED_FOR (int i = 0; i < 8; ++i) values[i] = chunk_weight(&chunk, octet + i);
        put_octet(weight_tile, TILE_COLUMNS, column, place * kChunk + octet, make_octet(values));
      }
    }
    synchronize();
    multiply_tile(&sums, input_tile, weight_tile);
    synchronize();
  }

  float results[ITEM_ROWS][ITEM_COLUMNS];
  collect_tile(&sums, results);
  UNROLLED_FOR (int i = 0; i < ITEM_ROWS; ++i) {
    const Route route = route_at(routes, first_route + tile_row(i), rows);
    if (depth == 0 || route.expert < 0) continue;
    const float scale = input_scales[INPUT_ROW(route)];
    UNROLLED_FOR (int j = 0; j < ITEM_COLUMNS; ++j) {
      const int column = first_column + tile_column(j);
      if (column < width) WRITE_RESULT(route, column, results[i][j] * scale);
    }
  }
}
