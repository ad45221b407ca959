#include "backend/split/division.h"

#include <algorithm>

#include "ops/buffer_use.h"

namespace quern::split {
namespace {

Side other(Side side) { return side == kHost ? kDevice : kHost; }

/// Attention runs where its cache lies, even if that is an earlier layer's.
Side side_of(const Op& op, int layer, Cut cut, std::span<const Side> cache_sides) {
  if (const auto* attention = std::get_if<Attention>(&op)) return cache_sides[attention->cache_layer];
  const bool stays = layer < cut.layers || (std::holds_alternative<Experts>(op) && layer < cut.expert_layers) ||
                     (std::holds_alternative<Embed>(op) && cut.tables);
  return stays ? kHost : kDevice;
}

}  // namespace

Division::Division(const Program& whole, Cut cut) {
  for (Program& program : programs) {
    program = {.buffers = whole.buffers,
               .cache_layers = whole.cache_layers,
               .rotations = whole.rotations,
               .logits = whole.logits};
    for (CacheLayer& layer : program.cache_layers) layer.heads = 0;
  }
  std::vector<Side> cache_sides(whole.cache_layers.size());
  // Whether a side has each buffer's latest values.
  std::array<std::vector<bool>, 2> is_current;
  is_current.fill(std::vector(whole.buffers.size(), true));
  const int keep = whole.first_output_op();

  const auto add = [&](int index, Side side) {
    const auto own_index = static_cast<int>(programs[side].ops.size());
    if (segments.empty() || segments.back().side != side || index == keep || index == keep + 1)
      segments.push_back({side, own_index, own_index, index, index > keep});
    programs[side].ops.push_back(whole.ops[index]);
    ++segments.back().end;
    const BufferUse use = buffer_use(whole.ops[index]);
    for (const Buffer& buffer : use.read) {
      if (!is_current[side][buffer.id]) segments.back().inputs.push_back(buffer);
      is_current[side][buffer.id] = true;
    }
    for (const Buffer& buffer : use.written) {
      is_current[side][buffer.id] = true;
      is_current[other(side)][buffer.id] = false;
    }
  };
  for (int index = 0; index < std::ssize(whole.ops); ++index) {
    const Side side = side_of(whole.ops[index], whole.layer_of(index), cut, cache_sides);
    if (const auto* store = std::get_if<CacheStore>(&whole.ops[index])) {
      cache_sides[store->cache_layer] = side;
      programs[side].cache_layers[store->cache_layer] = whole.cache_layers[store->cache_layer];
    }
    add(index, side);
    if (index == keep) add(index, other(side));
  }
  logits_side = is_current[kHost][whole.logits.id] ? kHost : kDevice;
}

}  // namespace quern::split
