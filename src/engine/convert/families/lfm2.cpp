// LFM2.

#include "base/arithmetic.h"
#include "engine/convert/families.h"
#include "engine/convert/rope.h"

namespace quern::conversion {
namespace {

int64_t hidden_size(const Builder& model) {
  const int64_t nominal = Builder::size(model.setting("block_ff_dim").or_else(model.setting("intermediate_size")));
  if (!model.setting("block_auto_adjust_ff_dim").boolean(true)) return nominal;
  const int64_t adjusted = 2 * nominal / 3;
  const Json multiplier = model.setting("block_ffn_dim_multiplier");
  if (!multiplier) return adjusted;
  return round_up(static_cast<int64_t>(multiplier.real(0, 100) * adjusted), model.size("block_multiple_of", 256));
}

std::vector<bool> attention_layers(const Builder& model) {
  const Json listed = model.setting("full_attn_idxs");
  if (model.setting("layer_types") || !listed) return model.full_attention_layers("conv", 1);
  std::vector<bool> attends(model.layers);
  for (const Json& layer : listed.items()) attends[layer.integer(0, model.layers - 1)] = true;
  return attends;
}

void add_attention(const LayerBuilder& layer) {
  const Builder& model = layer.model;
  layer.add_linear("self_attn.q_proj", "attn_q", model.width, model.heads * model.head_size);
  layer.add_linear("self_attn.k_proj", "attn_k", model.width, model.kv_heads * model.head_size);
  layer.add_linear("self_attn.v_proj", "attn_v", model.width, model.kv_heads * model.head_size);
  layer.add_norm("self_attn.q_layernorm", "attn_q_norm", model.head_size);
  layer.add_norm("self_attn.k_layernorm", "attn_k_norm", model.head_size);
  layer.add_linear("self_attn.out_proj", "attn_output", model.heads * model.head_size, model.width);
}

void add_convolution(const LayerBuilder& layer, int64_t taps) {
  const int64_t width = layer.model.width;
  const bool has_bias = layer.model.setting("conv_bias").boolean(false);
  layer.add_linear("conv.in_proj", "shortconv.in_proj", width, 3 * width, has_bias);
  layer.add_linear("conv.conv", "shortconv.conv", taps, width, has_bias).stays_f32 = true;
  layer.add_linear("conv.out_proj", "shortconv.out_proj", width, width, has_bias);
}

}  // namespace

Blueprint lfm2(const Json& config) {
  Builder model(config, {"lfm2", R"({"tie_word_embeddings": true, "norm_eps": 1e-5, "rope_theta": 1e6,
                                     "conv_L_cache": 3, "block_ffn_dim_multiplier": 1})"});
  describe_rope(model);
  const int64_t hidden = hidden_size(model);
  model.set("feed_forward_length", Value::u32(hidden));
  const int64_t taps = model.copy_size("shortconv.l_cache", "conv_L_cache");
  const std::vector<bool> attends = attention_layers(model);

  Value::Integers kv_heads;
  for (LayerBuilder layer{model}; layer.index < model.layers; ++layer.index) {
    kv_heads.push_back(attends[layer.index] ? model.kv_heads : 0);
    layer.add_norm("operator_norm", "attn_norm");
    attends[layer.index] ? add_attention(layer) : add_convolution(layer, taps);
    layer.add_norm("ffn_norm", "ffn_norm");
    layer.add_linear("feed_forward.w1", "ffn_gate", model.width, hidden);
    layer.add_linear("feed_forward.w3", "ffn_up", model.width, hidden);
    layer.add_linear("feed_forward.w2", "ffn_down", hidden, model.width);
  }
  model.set("attention.head_count_kv", Value::array(kv_heads));
  return model.finish("model.embedding_norm", "token_embd_norm");
}

}  // namespace quern::conversion
