#pragma once

#include "backend/gpu/device.h"
#include "backend/gpu/kernel_source.h"

namespace quern::gpu {

/// The shape of a group's tile product; see kernels/plain_tile.h. Its sizes are powers of two, and no more rows
/// or columns than items.
struct Tile {
  int rows;
  int columns;
  int group;
  int matrix_sub_group;  ///< 0 for plain tiles
  int lanes;             ///< the items that share a row of the results

  bool has_halves() const { return matrix_sub_group > 0; }
  int depth() const { return has_halves() ? 64 : 32; }
  /// Of local memory, for a tile of so many lines.
  int bytes(int lines) const { return has_halves() ? lines * (depth() + 8) * 2 : lines * depth() * 4; }
  /// What each call of collect_tile() may take.
  int collecting_bytes() const;

  KernelSpec kernel(const std::string& name, const Format* format = nullptr) const;
};

/// The largest that wastes few rows and leaves no compute unit idle, for `sets` products of `rows` rows.
Tile product_tile(const DeviceInfo& device, bool needs_floats, int rows, int outputs, int sets = 1);

/// Its columns are a page's keys.
Tile attention_tile(const DeviceInfo& device, bool needs_floats);

}  // namespace quern::gpu
