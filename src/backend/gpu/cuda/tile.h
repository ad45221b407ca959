// The tile interface on tensor cores. The PTX manual gives the fragments of mma.m16n8k16: of each 8 x 8 part, lane l
// holds row l / 4, and the two columns from l % 4 * 2 on.

#include "backend/gpu/kernels/half_tile.h"

#define ITEM_ROWS (BLOCK_ROWS / 8)
#define ITEM_COLUMNS (BLOCK_COLUMNS / 4)
#define TILE_LANES (4 * BLOCKS_ACROSS)

struct TileSums {
  float values[ITEM_ROWS][ITEM_COLUMNS];
};

FUNCTION int tile_lane() { return 4 * block_across() + (item() & 3); }
FUNCTION int tile_row(int i) { return block_row() + 8 * i + (sub_group_lane() >> 2); }
FUNCTION int tile_column(int j) { return block_column() + 8 * (j >> 1) + 2 * (item() & 3) + (j & 1); }

FUNCTION void clear_tile(TileSums* sums) { *sums = {}; }

/// The 8 x 8 parts of 16 x 16 values, going down and then across.
FUNCTION void load_parts(const TileValue* corner, uint32_t* parts) {
  const TileValue* line = corner + (item() & 15) * TILE_STRIDE + (item() & 16) / 2;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(parts[0]), "=r"(parts[1]), "=r"(parts[2]), "=r"(parts[3])
               : "r"((uint32_t)__cvta_generic_to_shared(line))
               : "memory");
}

FUNCTION void multiply_parts(float* upper, float* lower, const uint32_t* left, uint32_t right_near,
                             uint32_t right_far) {
  asm volatile(
      "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, "
      "%3};"
      : "+f"(upper[0]), "+f"(upper[1]), "+f"(lower[0]), "+f"(lower[1])
      : "r"(left[0]), "r"(left[1]), "r"(left[2]), "r"(left[3]), "r"(right_near), "r"(right_far));
}

FUNCTION void multiply_tile(TileSums* sums, const TileValue* left, const TileValue* right) {
#pragma unroll 2  // Unrolled further, Q5_K's product spills registers on sm_120.
  for (int place = 0; place < TILE_DEPTH; place += 16) {
    uint32_t columns[BLOCK_COLUMNS / 16][4];
    UNROLLED_FOR (int j = 0; j < BLOCK_COLUMNS / 16; ++j)
      load_parts(right + (block_column() + 16 * j) * TILE_STRIDE + place, columns[j]);
    UNROLLED_FOR (int i = 0; i < ITEM_ROWS; i += 2) {
      uint32_t rows[4];
      load_parts(left + (block_row() + 8 * i) * TILE_STRIDE + place, rows);
      UNROLLED_FOR (int j = 0; j < BLOCK_COLUMNS / 8; ++j) {
        const uint32_t* parts = columns[j / 2] + j % 2;
        multiply_parts(sums->values[i] + 2 * j, sums->values[i + 1] + 2 * j, rows, parts[0], parts[2]);
      }
    }
  }
}

FUNCTION void collect_tile(const TileSums* sums, float results[ITEM_ROWS][ITEM_COLUMNS]) {
  UNROLLED_FOR (int i = 0; i < ITEM_ROWS; ++i) {
    UNROLLED_FOR (int j = 0; j < ITEM_COLUMNS; ++j) results[i][j] = sums->values[i][j];
  }
}
