#pragma once

// The tile interface, and its form for a device with no matrix instructions. The others are in each API's tile.h.
//
// A group multiplies a left tile of TILE_ROWS lines by the transpose of a right tile of TILE_COLUMNS lines. A line has
// TILE_DEPTH values, and a tile takes TILE_VALUES(lines) of local memory, in a layout that is the interface's own.
//
//   put_octet(), put_value()        write to a tile. Only the left one takes single values.
//   clear_tile(), multiply_tile()   start the sums, and add a product to them. All items must call these together,
//   collect_tile()                  and this, which gives an item its ITEM_ROWS x ITEM_COLUMNS results.
//   tile_row(), tile_column()       say where those lie.
//   tile_lane()                     tells apart the TILE_LANES items that have the same rows.

#include "backend/gpu/kernels/octet.h"

#define ITEM_COLUMNS (TILE_COLUMNS / TILE_LANES)
#define ITEM_ROWS (TILE_ROWS * TILE_LANES / GROUP)
#define TILE_VALUES(lines) ((lines) * TILE_DEPTH)

typedef float TileValue;

typedef struct {
  float values[ITEM_ROWS][ITEM_COLUMNS];
} TileSums;

FUNCTION int tile_lane(void) { return item_across(TILE_LANES); }
FUNCTION int tile_row(int i) { return item_down(TILE_LANES) * ITEM_ROWS + i; }
FUNCTION int tile_column(int j) { return tile_lane() * ITEM_COLUMNS + j; }

/// Lines lie across, so that an item's values for one step are neighbours.
FUNCTION void put_value(LOCAL TileValue* tile, int lines, int line, int place, float value) {
  tile[place * lines + line] = value;
}

FUNCTION void put_octet(LOCAL TileValue* tile, int lines, int line, int first_place, Octet octet) {
  uint32_t words[8];
  store_words(octet.pieces[0], words);
  store_words(octet.pieces[1], words + 4);
  UNROLLED_FOR (int i = 0; i < 8; ++i) put_value(tile, lines, line, first_place + i, from_bits(words[i]));
}

FUNCTION void clear_tile(TileSums* sums) {
  UNROLLED_FOR (int i = 0; i < ITEM_ROWS; ++i) {
    UNROLLED_FOR (int j = 0; j < ITEM_COLUMNS; ++j) sums->values[i][j] = 0;
  }
}

FUNCTION void multiply_tile(TileSums* sums, LOCAL const TileValue* left, LOCAL const TileValue* right) {
#pragma unroll 2
  for (int place = 0; place < TILE_DEPTH; ++place) {
    UNROLLED_FOR (int j = 0; j < ITEM_COLUMNS; ++j) {
      const float factor = right[place * TILE_COLUMNS + tile_column(j)];
      UNROLLED_FOR (int i = 0; i < ITEM_ROWS; ++i)
        sums->values[i][j] = fma(left[place * TILE_ROWS + tile_row(i)], factor, sums->values[i][j]);
    }
  }
}

FUNCTION void collect_tile(const TileSums* sums, float results[ITEM_ROWS][ITEM_COLUMNS]) {
  UNROLLED_FOR (int i = 0; i < ITEM_ROWS; ++i) {
    UNROLLED_FOR (int j = 0; j < ITEM_COLUMNS; ++j) results[i][j] = sums->values[i][j];
  }
}
