#include "model/attention.h"

#include <cmath>

#include "base/error.h"

namespace quern {
namespace {

constexpr int kMaxHeads = 1024;
constexpr int kMaxHeadSize = 1024;

/// Gathers products of the normalized residual stream, and what must happen to their heads, into few ops.
class Projections {
 public:
  Projections(const Layer& layer, const AttentionBlock& block)
      : layer_(layer),
        block_(block),
        matmul_{layer.model.residual, layer.input_norm(block.norms)},
        rope_{{}, block.head_size, block.rotation} {}

  void add_queries() {
    const Buffer heads = queries(layer_, block_);
    const Buffer projected = block_.gates_output ? layer_.model.buffer("queries and gates", 2 * heads.width) : heads;
    matmul_.products.push_back(layer_.project("attn_q", projected));
    if (block_.gates_output)
      between_.emplace_back(Deinterleave{projected, block_.head_size, heads, gates(layer_, block_)});
    turn(heads, "attn_q_norm");
  }

  void add_keys_and_values(Buffer keys, Buffer values) {
    const bool keys_are_values =
        block_.normalizes_values && !layer_.model.file.has_tensor(layer_.name("attn_v.weight"));
    matmul_.products.push_back(layer_.project("attn_k", keys));
    if (!keys_are_values) matmul_.products.push_back(layer_.project("attn_v", values));
    if (block_.normalizes_values) {
      between_.emplace_back(Normalize{keys_are_values ? keys : values,
                                      layer_.model.norm(std::vector<float>(block_.head_size, 1)), values});
    }
    turn(keys, "attn_k_norm");
  }

  void finish() const {
    layer_.model.add(matmul_);
    for (const Op& op : between_) layer_.model.add(op);
    layer_.model.add(rope_);
  }

  static Buffer queries(const Layer& layer, const AttentionBlock& block) {
    return layer.model.buffer("queries", block.heads * block.head_size);
  }
  static Buffer gates(const Layer& layer, const AttentionBlock& block) {
    return layer.model.buffer("gates", block.heads * block.head_size);
  }

 private:
  void turn(Buffer heads, const char* norm) {
    rope_.targets.push_back(
        {heads, block_.normalizes_heads ? std::optional(layer_.norm(norm, block_.head_size)) : std::nullopt});
  }

  const Layer& layer_;
  const AttentionBlock& block_;
  Matmul matmul_;
  std::vector<Op> between_;
  Rope rope_;
};

void attend(const Layer& layer, const AttentionBlock& block, int cache_layer) {
  Decoder& model = layer.model;
  const Buffer queries = Projections::queries(layer, block);
  const Buffer mixed = model.buffer("mixed", queries.width);
  Attention attention{queries, mixed, cache_layer, block.scale, block.soft_cap};
  if (block.has_sinks) attention.sinks = model.file.tensor(layer.name("attn_sinks.weight"), {block.heads}).decoded();
  model.add(attention);
  if (block.gates_output) model.add(Gate{Projections::gates(layer, block), Activation::kSigmoid, mixed});
  layer.add_result("attn_output", mixed, block.norms);
}

}  // namespace

AttentionBlock read_attention(Decoder& model, Rotation::Pairing pairing, const RotationKind& kind) {
  const ModelFile& file = model.file;
  const int heads = file.size("attention.head_count");
  const int usual_size = file.size("attention.key_length", model.residual.width / heads);
  const int head_size = file.size("attention.key_length" + kind.suffix, usual_size);
  if (heads > kMaxHeads || head_size > kMaxHeadSize) {
    fail("the model has ", heads, " heads of ", head_size, ", and the limit is ", kMaxHeads, " of ", kMaxHeadSize);
  }
  if (file.size("attention.value_length" + kind.suffix, head_size) != head_size)
    fail("keys and values of different sizes are not supported");
  model.program.rotations.push_back(read_rotation(file, head_size, pairing, kind));
  return {
      .heads = heads,
      .head_size = head_size,
      .rotation = static_cast<int>(model.program.rotations.size()) - 1,
      .scale = static_cast<float>(file.real("attention.scale", 1 / std::sqrt(head_size))),
  };
}

bool slides(const Layer& layer, int period) {
  constexpr std::string_view kKey = "attention.sliding_window_pattern";
  const int value = layer.model.file.count_in(layer.index, kKey, period);
  if (layer.model.file.is_array(kKey)) return value != 0;
  return value == 0 || layer.index % value < value - 1;
}

int add_attention(const Layer& layer, const AttentionBlock& block) {
  Decoder& model = layer.model;
  const int cached_heads = model.file.count_in(layer.index, "attention.head_count_kv", block.heads);
  if (cached_heads == 0 || block.heads % cached_heads != 0) {
    fail("the model's ", block.heads, " heads cannot share its ", cached_heads, " key heads evenly");
  }
  const auto cache_layer = static_cast<int>(model.program.cache_layers.size());
  model.program.cache_layers.push_back({cached_heads, block.head_size, block.window});
  const Buffer keys = model.buffer("keys", cached_heads * block.head_size);
  const Buffer values = model.buffer("values", keys.width);

  // The last layer's queries come after its cache is written, where only the rows that want logits are left.
  const bool is_last = layer.index + 1 == model.layers;
  Projections projections(layer, block);
  projections.add_keys_and_values(keys, values);
  if (!is_last) projections.add_queries();
  projections.finish();
  model.add(CacheStore{keys, values, cache_layer});
  is_last ? add_shared_attention(layer, block, cache_layer) : attend(layer, block, cache_layer);
  return cache_layer;
}

void add_shared_attention(const Layer& layer, const AttentionBlock& block, int cache_layer) {
  Projections projections(layer, block);
  projections.add_queries();
  projections.finish();
  attend(layer, block, cache_layer);
}

}  // namespace quern
