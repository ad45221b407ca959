// A matrix times many rows. A group expands TILE_DEPTH weights of TILE_COLUMNS outputs into a tile, and multiplies
// TILE_ROWS rows by it. Grid: tiles of routes, and tiles of outputs.

#include "backend/gpu/kernels/product.h"

#define ROW_OCTETS (TILE_DEPTH / 8)
#define TILE_CHUNKS (TILE_DEPTH / kChunk)

/// `starts` says where each of the tile's rows starts among the inputs.
FUNCTION void put_inputs(LOCAL TileValue* tile, GLOBAL const uint4* inputs, LOCAL const int* starts, int first_chunk) {
  UNROLLED_FOR (int first = 0; first < TILE_ROWS; first += GROUP / ROW_OCTETS) {
    const int row = first + item_down(ROW_OCTETS);
    const int octet = first_chunk * (kChunk / 8) + item_across(ROW_OCTETS);
    put_octet(tile, TILE_ROWS, row, 8 * item_across(ROW_OCTETS),
              load_octet(inputs + (starts[row] + octet * OCTET_PIECES)));
  }
}

/// An item keeps to one of the tile's lines, which it reads from a row of `strip`.
FUNCTION void put_weights(LOCAL TileValue* tile, GLOBAL const uint32_t* strip, int row, int unit, int first_place) {
  for (int place = item_down(TILE_COLUMNS); place < TILE_CHUNKS; place += GROUP / TILE_COLUMNS) {
    const Chunk chunk = load_chunk(strip, unit, first_place + place, row);
    UNROLLED_FOR (int first = 0; first < kChunk; first += 8) {
      float values[8];
      UNROLLED_FOR (int i = 0; i < 8; ++i) values[i] = chunk_weight(&chunk, first + i);
      put_octet(tile, TILE_COLUMNS, item_across(TILE_COLUMNS), place * kChunk + first, make_octet(values));
    }
  }
}

/// The inputs and their scales are as scale_inputs leaves them.
KERNEL void multiply_tiles(PRODUCT_PARAMETERS, GLOBAL const float* input_scales) {
  LOCAL_ARRAY(TileValue, input_tile, TILE_VALUES(TILE_ROWS));
  LOCAL_ARRAY(TileValue, weight_tile, TILE_VALUES(TILE_COLUMNS));
  LOCAL_ARRAY(int, input_starts, TILE_ROWS);
  const int first_route = group_x() * TILE_ROWS;
  const int first_column = group_y() * TILE_COLUMNS;
  const int expert = route_at(routes, first_route, rows).expert;
  const int strip = expert * MATRIX_STRIPS + group_y() * (TILE_COLUMNS / kStripRows);
  const int steps = expert >= 0 && HOLDS_STRIP(strip) ? units * (UNIT_CHUNKS / TILE_CHUNKS) : 0;
  const uint32_t line = first_column + item_across(TILE_COLUMNS) < width ? item_across(TILE_COLUMNS) : 0;
  if (item() < TILE_ROWS) input_starts[item()] = INPUT_ROW(route_at(routes, first_route + item(), rows)) * input_pieces;
  synchronize();

  TileSums sums;
  clear_tile(&sums);
#pragma unroll 1
  for (int step = 0, unit = 0, place = 0; step < steps; ++step) {
    put_inputs(input_tile, inputs, input_starts, step * TILE_CHUNKS);
    put_weights(weight_tile, STRIP(strip + line / kStripRows), line % kStripRows, unit, place);
    place = place + TILE_CHUNKS < UNIT_CHUNKS ? place + TILE_CHUNKS : 0;
    unit += place == 0;
    synchronize();
    multiply_tile(&sums, input_tile, weight_tile);
    synchronize();
  }

  float results[ITEM_ROWS][ITEM_COLUMNS];
  collect_tile(&sums, results);
  UNROLLED_FOR (int i = 0; i < ITEM_ROWS; ++i) {
    const Route route = route_at(routes, first_route + tile_row(i), rows);
    if (steps == 0 || route.expert < 0) continue;
    const float scale = input_scales[INPUT_ROW(route)];
    UNROLLED_FOR (int j = 0; j < ITEM_COLUMNS; ++j) {
      const int column = first_column + tile_column(j);
      if (column < width) WRITE_RESULT(route, column, results[i][j] * scale);
    }
  }
}
