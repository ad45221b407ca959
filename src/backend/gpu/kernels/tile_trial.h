// Multiplies the same two tiles `repeats` times, to check the instructions or to time them. Grid: any.

/// The inputs are the lines of the left tile and then of the right. The first group writes its results.
KERNEL void tile_trial(GLOBAL const float* inputs, int repeats, GLOBAL float* output) {
  LOCAL_ARRAY(TileValue, left, TILE_VALUES(TILE_ROWS));
  LOCAL_ARRAY(TileValue, right, TILE_VALUES(TILE_COLUMNS));
  for (int first = 8 * item(); first < (TILE_ROWS + TILE_COLUMNS) * TILE_DEPTH; first += 8 * GROUP) {
    const int line = first / TILE_DEPTH;
    float values[8];
    UNROLLED_FOR (int i = 0; i < 8; ++i) values[i] = inputs[first + i];
    if (line < TILE_ROWS) {
      put_octet(left, TILE_ROWS, line, first % TILE_DEPTH, make_octet(values));
    } else {
      put_octet(right, TILE_COLUMNS, line - TILE_ROWS, first % TILE_DEPTH, make_octet(values));
    }
  }
  synchronize();
  TileSums sums;
  clear_tile(&sums);
  for (int repeat = 0; repeat < repeats; ++repeat) multiply_tile(&sums, left, right);
  float results[ITEM_ROWS][ITEM_COLUMNS];
  collect_tile(&sums, results);
  UNROLLED_FOR (int i = 0; i < ITEM_ROWS; ++i) {
    UNROLLED_FOR (int j = 0; j < ITEM_COLUMNS; ++j) {
      // No result is NaN, but the compiler cannot know that, and so every group does its work.
      if (group_x() == 0 || results[i][j] != results[i][j])
        output[tile_row(i) * TILE_COLUMNS + tile_column(j)] = results[i][j];
    }
  }
}
