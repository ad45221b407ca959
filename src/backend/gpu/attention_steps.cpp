// The steps that write and read the cache.

#include <bit>

#include "backend/gpu/steps.h"
#include "backend/gpu/tiles.h"

namespace quern::gpu {
namespace {

/// One cache layer, as kernels/cache.h takes it.
class Cache {
 public:
  Cache(int index, Workspace& workspace, const PassTable& table)
      : layer(workspace.program.cache_layers[index]),
        padded_size(static_cast<int>(round_up(layer.head_size, kChunk))),
        formats_(workspace.capacity.formats),
        table_(table),
        keys_(half_of(concat("the keys of cache layer ", index), *formats_.keys, workspace)),
        values_(half_of(concat("the values of cache layer ", index), *formats_.values, workspace)) {}

  KernelSpec kernel(KernelSpec spec) const {
    spec.define("HEAD_SIZE", layer.head_size).define("PADDED_SIZE", padded_size);
    return spec.define("KEY_STORAGE", static_cast<int>(formats_.keys->storage))
        .define("VALUE_STORAGE", static_cast<int>(formats_.values->storage));
  }

  std::vector<Argument> arguments(std::vector<Argument> rest) const {
    rest.insert(rest.begin(), {table_.rows.memory, table_.pages.memory, keys_, values_, layer.heads, layer.window});
    return rest;
  }

  /// BF16 is chosen for its range, which tiles of F16 would lose.
  bool needs_floats() const { return formats_.keys == &kBF16 || formats_.values == &kBF16; }

  const CacheLayer& layer;
  const int padded_size;

 private:
  const Memory& half_of(const std::string& role, const Format& format, Workspace& workspace) const {
    const int64_t pages = layer.window > 0 ? workspace.capacity.window_pages : workspace.capacity.pages;
    const int64_t page_bytes = layer.heads * kPageTokens * format.bytes(padded_size);
    const Memory& half = workspace.shared(role, pages * page_bytes);
    workspace.pages[layer.window > 0][&half] = static_cast<int>(page_bytes / sizeof(uint32_t));
    return half;
  }

  CacheFormats formats_;
  const PassTable& table_;
  const Memory& keys_;
  const Memory& values_;
};

class AttentionStep {
 public:
  AttentionStep(const Attention& op, Workspace& workspace, const PassTable& table)
      : op_(op),
        processor_(workspace.processor),
        table_(table),
        cache_(op.cache_layer, workspace, table),
        heads_(op.queries.width / cache_.layer.head_size),
        sharing_(heads_ / cache_.layer.heads),
        split_group_(processor_.group(cache_.padded_size > kLeastGroup && !processor_.info().is_cpu() ? 2 * kLeastGroup
                                                                                                      : kLeastGroup)),
        split_heads_(heads_for_a_split()),
        most_splits_(std::min(kLeastGroup, groups_for(most_keys(workspace.capacity), split_group_))),
        sinks_(workspace.memory.constant(op.sinks)),
        queries_(workspace.buffer(op.queries, table)),
        output_(workspace.buffer(op.output, table)),
        partials_(workspace.shared("attention's partial sums", partial_bytes(workspace.capacity))) {}

  void operator()(const PassShape& pass, Launches& launches) const {
    if (pass.tile_runs > 0) add_tiles(pass, launches);
    if (pass.single_rows > 0) add_splits(pass.single_rows, launches);
  }

 private:
  int64_t most_keys(const Capacity& capacity) const {
    return cache_.layer.window > 0 ? cache_.layer.window + kPageTokens : int64_t{capacity.pages} * kPageTokens;
  }

  /// As many as fit in registers and local memory, of those that share a cached head.
  int heads_for_a_split() const {
    constexpr int kMostHeads = 8;
    constexpr int kMostItemSums = 32;
    int heads = std::clamp(kMostItemSums / groups_for(cache_.padded_size, split_group_), 1, kMostHeads);
    while (sharing_ % heads != 0) --heads;
    return heads;
  }

  /// Splits the keys until there are a few groups for each compute unit.
  int split_bits(int rows) const {
    const int wanted = groups_for(4 * processor_.info().limits.compute_units, rows * (heads_ / split_heads_));
    return std::bit_width<unsigned>(std::min(wanted, most_splits_) - 1);
  }

  int64_t partial_bytes(const Capacity& capacity) const {
    int64_t most = 0;
    for (int rows = 1; rows <= std::min(table_.most_rows, capacity.slots * kMaxExactRows); ++rows)
      most = std::max(most, int64_t{rows} << split_bits(rows));
    return kF32.bytes(most * heads_ * (cache_.layer.head_size + 2));
  }

  KernelSpec kernel(const KernelSpec& spec) const {
    return cache_.kernel(spec).define("SHARING", sharing_).define("CAPS", op_.soft_cap != 0);
  }

  void add_tiles(const PassShape& pass, Launches& launches) const {
    constexpr int kMostValueTiles = 2;  // whose sums an item keeps in registers
    const Tile tile = attention_tile(processor_.info(), cache_.needs_floats());
    const int value_tiles = std::min(kMostValueTiles, groups_for(cache_.padded_size, tile.columns));
    const int output_parts = groups_for(cache_.padded_size, value_tiles * tile.columns);
    const int left_tiles = groups_for(cache_.padded_size, tile.depth()) + kPageTokens / tile.depth();
    const int local_bytes = left_tiles * tile.bytes(tile.rows) + tile.bytes(tile.columns) +
                            4 * tile.rows * (tile.lanes + 4) + (1 + value_tiles) * tile.collecting_bytes();
    KernelSpec spec = kernel(tile.kernel("attend_tiles"));
    spec.define("VALUE_TILES", value_tiles).define("OUTPUT_PARTS", output_parts);
    spec.define("HOLDS_QUERIES", local_bytes < processor_.info().limits.local_bytes);
    const int query_tiles = groups_for(std::min<int>(pass.rows, kTileRunRows) * sharing_, tile.rows);
    launches.add(spec, {pass.tile_runs, query_tiles, cache_.layer.heads * output_parts},
                 cache_.arguments({queries_, op_.scale, op_.soft_cap, table_.tile_runs.memory, sinks_, output_}));
  }

  void add_splits(int rows, Launches& launches) const {
    const int bits = split_bits(rows);
    launches.add(kernel({"attend_splits", split_group_}).define("HEADS", split_heads_),
                 {rows << bits, heads_ / split_heads_, 1},
                 cache_.arguments({queries_, op_.scale, op_.soft_cap, table_.single_rows.memory, bits, partials_}));
    launches.add({"merge_splits", kLeastGroup}, {rows, heads_, 1},
                 {table_.single_rows.memory, 1 << bits, partials_, heads_, cache_.layer.head_size, sinks_, output_});
  }

  const Attention& op_;
  const Processor& processor_;
  const PassTable& table_;
  Cache cache_;
  int heads_;
  int sharing_;  ///< how many of them have the same cached head
  int split_group_;
  int split_heads_;
  int most_splits_;
  const Memory& sinks_;
  const Memory* queries_;
  const Memory* output_;
  const Memory& partials_;
};

}  // namespace

Step make_step(const CacheStore& op, Workspace& workspace, const PassTable& table) {
  const Cache cache(op.cache_layer, workspace, table);
  const Memory* keys = workspace.buffer(op.keys, table);
  const Memory* values = workspace.buffer(op.values, table);
  return [cache, keys, values](const PassShape& pass, Launches& launches) {
    launches.add(cache.kernel({"store_cache", kLeastGroup}), {pass.rows, cache.layer.heads, 1},
                 cache.arguments({keys, values}));
  };
}

Step make_step(const Attention& op, Workspace& workspace, const PassTable& table) {
  return AttentionStep(op, workspace, table);
}

}  // namespace quern::gpu
