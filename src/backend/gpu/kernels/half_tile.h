#pragma once

// Tiles of F16, as matrix instructions read them: line after line. Each sub-group has a block of the results.

#include "backend/gpu/kernels/octet.h"

#define TILE_STRIDE (TILE_DEPTH + 8)  // The padding spreads eight lines over all banks of local memory.
#define TILE_VALUES(lines) ((lines) * TILE_STRIDE)
#define BLOCK_COLUMNS (TILE_COLUMNS / BLOCKS_ACROSS)
#define BLOCK_ROWS (TILE_ROWS * BLOCKS_ACROSS / (GROUP / SUB_GROUP))

typedef uint16_t TileValue;

FUNCTION int sub_group_lane(void) { return item_across(SUB_GROUP); }
FUNCTION int block_across(void) { return (uint32_t)item() / SUB_GROUP % BLOCKS_ACROSS; }
FUNCTION int block_row(void) { return (uint32_t)item() / SUB_GROUP / BLOCKS_ACROSS * BLOCK_ROWS; }
FUNCTION int block_column(void) { return block_across() * BLOCK_COLUMNS; }

FUNCTION void put_value(LOCAL TileValue* tile, int lines, int line, int place, float value) {
  tile[line * TILE_STRIDE + place] = to_half(value);
}

FUNCTION void put_octet(LOCAL TileValue* tile, int lines, int line, int first_place, Octet octet) {
  *(LOCAL uint4*)(tile + line * TILE_STRIDE + first_place) = octet.pieces[0];
}
