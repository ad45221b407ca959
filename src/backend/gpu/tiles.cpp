#include "backend/gpu/tiles.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "ops/backend.h"

namespace quern::gpu {
namespace {

constexpr int kMatrixLocalBytes = 48 << 10;  // enough for the largest of their tiles
constexpr int kWarp = 32;
constexpr int kLargeGroup = 256;
constexpr int kSmallGroup = 128;

bool has_matrices(const Limits& limits) {
  return limits.matrix_sub_group > 0 && limits.group >= kLargeGroup && limits.local_bytes >= kMatrixLocalBytes;
}

/// Within a sub-group, a row's results lie in 4 lanes of a warp, or in all lanes on Intel's GPUs.
int row_lanes(int matrix_sub_group) { return matrix_sub_group == kWarp ? 4 : matrix_sub_group; }

Tile matrix_tile(const Limits& limits, int rows, int columns) {
  const int group = columns > 64 ? kLargeGroup : kSmallGroup;
  const int blocks_across = group / limits.matrix_sub_group >= 8 ? 4 : 2;
  return {rows, columns, group, limits.matrix_sub_group, blocks_across * row_lanes(limits.matrix_sub_group)};
}

/// On a GPU, an item has 4 columns. A CPU's compiler makes vectors of neighbouring items, so there it has one.
Tile plain_tile(const DeviceInfo& device, int rows) {
  if (device.is_cpu()) return {16, 64, 64, 0, 64};
  const int group = device.limits.group >= kSmallGroup ? kSmallGroup : kLeastGroup;
  return {std::min(rows, group / 2), 64, group, 0, 16};
}

}  // namespace

int Tile::collecting_bytes() const { return has_halves() && matrix_sub_group != kWarp ? 8 * 4 * group : 0; }

KernelSpec Tile::kernel(const std::string& name, const Format* format) const {
  KernelSpec spec{name, group, format, has_halves() ? KernelSpec::Tiles::kMatrices : KernelSpec::Tiles::kPlain};
  spec.define("TILE_ROWS", rows)
      .define("TILE_COLUMNS", columns)
      .define("TILE_DEPTH", depth())
      .define("TILE_HALVES", has_halves());
  return has_halves() ? spec.define("BLOCKS_ACROSS", lanes / row_lanes(matrix_sub_group))
                      : spec.define("TILE_LANES", lanes);
}

Tile product_tile(const DeviceInfo& device, bool needs_floats, int rows, int outputs, int sets) {
  const bool uses_matrices = !needs_floats && has_matrices(device.limits);
  Tile tile{};
  for (const auto& [most_rows, most_columns] : {std::pair(128, 128), {64, 128}, {64, 64}, {32, 64}}) {
    tile = uses_matrices ? matrix_tile(device.limits, most_rows, most_columns) : plain_tile(device, most_rows);
    const int64_t groups = sets * ceil_div(rows, tile.rows) * ceil_div(outputs, tile.columns);
    if (4 * rows >= 3 * round_up(rows, tile.rows) && 8 * groups >= 7 * device.limits.compute_units) break;
  }
  return tile;
}

Tile attention_tile(const DeviceInfo& device, bool needs_floats) {
  return !needs_floats && has_matrices(device.limits) ? matrix_tile(device.limits, 64, kPageTokens)
                                                      : plain_tile(device, 32);
}

}  // namespace quern::gpu
