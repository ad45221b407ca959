// The tile interface on Intel's matrix engines, whose parts are 8 rows of one column for each lane.

#include <sycl/ext/oneapi/matrix/matrix.hpp>

#include "backend/gpu/kernels/half_tile.h"

#define ITEM_ROWS BLOCK_ROWS
#define ITEM_COLUMNS (BLOCK_COLUMNS / SUB_GROUP)
#define TILE_LANES (SUB_GROUP * BLOCKS_ACROSS)

namespace matrix = oneapi::experimental::matrix;

using LeftPart = matrix::joint_matrix<sycl::sub_group, sycl::half, matrix::use::a, 8, 16, matrix::layout::row_major>;
using RightPart =
    matrix::joint_matrix<sycl::sub_group, sycl::half, matrix::use::b, 16, SUB_GROUP, matrix::layout::col_major>;
using SumPart = matrix::joint_matrix<sycl::sub_group, float, matrix::use::accumulator, 8, SUB_GROUP>;

struct TileSums {
  SumPart parts[ITEM_ROWS / 8][ITEM_COLUMNS];
};

FUNCTION int tile_lane() { return item() & (TILE_LANES - 1); }
FUNCTION int tile_row(int i) { return block_row() + i; }
FUNCTION int tile_column(int j) { return block_column() + j * SUB_GROUP + sub_group_lane(); }

template <class T>
FUNCTION auto in_local_memory(T* address) {
  return sycl::address_space_cast<sycl::access::address_space::local_space, sycl::access::decorated::yes>(address);
}

template <class Part>
FUNCTION void load_part(Part& part, const TileValue* tile, int first_line, int place) {
  const auto* corner = reinterpret_cast<const sycl::half*>(tile + first_line * TILE_STRIDE + place);
  matrix::joint_matrix_load(sub_group(), part, in_local_memory(corner), TILE_STRIDE);
}

FUNCTION void clear_tile(TileSums* sums) {
  UNROLLED_FOR (auto& row : sums->parts) {
    UNROLLED_FOR (SumPart& part : row) matrix::joint_matrix_fill(sub_group(), part, 0.0F);
  }
}

FUNCTION void multiply_tile(TileSums* sums, const TileValue* left, const TileValue* right) {
  UNROLLED_FOR (int place = 0; place < TILE_DEPTH; place += 16) {
    RightPart columns[ITEM_COLUMNS];
    UNROLLED_FOR (int j = 0; j < ITEM_COLUMNS; ++j) load_part(columns[j], right, block_column() + j * SUB_GROUP, place);
    UNROLLED_FOR (int i = 0; i < ITEM_ROWS / 8; ++i) {
      LeftPart rows;
      load_part(rows, left, block_row() + 8 * i, place);
      UNROLLED_FOR (int j = 0; j < ITEM_COLUMNS; ++j)
        matrix::joint_matrix_mad(sub_group(), sums->parts[i][j], rows, columns[j], sums->parts[i][j]);
    }
  }
}

/// Which lane holds which sum is not specified, so they pass through local memory.
FUNCTION void collect_tile(const TileSums* sums, float results[ITEM_ROWS][ITEM_COLUMNS]) {
  LOCAL_ARRAY(float, passage, 8 * GROUP);
  float* own = passage + 8 * (item() & -SUB_GROUP);
  UNROLLED_FOR (int i = 0; i < ITEM_ROWS; i += 8) {
    UNROLLED_FOR (int j = 0; j < ITEM_COLUMNS; ++j) {
      matrix::joint_matrix_store(sub_group(), sums->parts[i / 8][j], in_local_memory(own), SUB_GROUP,
                                 matrix::layout::row_major);
      sycl::group_barrier(sub_group());
      UNROLLED_FOR (int row = 0; row < 8; ++row) results[i + row][j] = own[row * SUB_GROUP + sub_group_lane()];
      sycl::group_barrier(sub_group());
    }
  }
}
