// Gemma 2, and Gemma 3's text model.

#include "engine/convert/families/gemma.h"

#include <cmath>

#include "engine/convert/families.h"
#include "engine/convert/rope.h"

namespace quern::conversion {
namespace {

Blueprint build_gemma2_or_3(Builder& model, int64_t usual_period, const AttentionTensors& attention) {
  describe_window_and_cap(model);
  model.set("attention.sliding_window_pattern",
            Value::u32(model.full_attention_period("sliding_attention", usual_period)));
  model.set("attention.scale", Value::f32(1 / std::sqrt(model.setting("query_pre_attn_scalar").real(1e-9, 1e9, 256))));
  const int64_t hidden = model.copy_size("feed_forward_length", "intermediate_size");
  for (LayerBuilder layer{model}; layer.index < model.layers; ++layer.index) add_gemma_layer(layer, attention, hidden);
  return model.finish();
}

}  // namespace

void describe_window_and_cap(Builder& model) {
  const Json both_ways = model.setting("use_bidirectional_attention");
  if (both_ways.is_string() ? both_ways.string() != "vision" : both_ways.boolean(false))
    both_ways.reject("lets text attend to what follows it, which is not supported");
  model.copy_size("attention.sliding_window", "sliding_window");
  model.set("final_logit_softcapping", Value::f32(model.setting("final_logit_softcapping").real(0, 1e9, 0)));
}

void describe_window_rope(Builder& model) {
  const Json rope = model.setting("rope_parameters")["sliding_attention"];
  if (rope["rope_type"].string("default") != "default") rope.reject("is scaled, which is not supported");
  expect_default(turned_share(model, rope), 1);
  const Json base = rope["rope_theta"].or_else(model.setting("rope_local_base_freq"));
  model.set("rope.freq_base_swa", Value::f32(base.real(1, 1e30, 10000)));
}

void add_gemma_layer(const LayerBuilder& layer, const AttentionTensors& attention, int64_t hidden) {
  layer.add_attention(attention);
  layer.add_norm("post_attention_layernorm", "post_attention_norm");
  layer.add_norm("pre_feedforward_layernorm", "ffn_norm");
  layer.add_feed_forward(hidden);
  layer.add_norm("post_feedforward_layernorm", "post_ffw_norm");
}

Blueprint gemma2(const Json& config) {
  Builder model(config, {.architecture = "gemma2",
                         .defaults = R"({"head_dim": 256, "tie_word_embeddings": true, "sliding_window": 4096,
                                         "attn_logit_softcapping": 50, "final_logit_softcapping": 30})",
                         .uses_gelu = true,
                         .offsets_norms = true});
  describe_rope(model);
  model.set("attn_logit_softcapping", Value::f32(model.setting("attn_logit_softcapping").real(0, 1e9, 0)));
  return build_gemma2_or_3(model, 2, {});
}

Blueprint gemma3(const Json& config) {
  Builder model(config, {.architecture = "gemma3",
                         .defaults = R"({"head_dim": 256, "tie_word_embeddings": true, "sliding_window": 4096,
                                         "vocab_size": 262208, "num_attention_heads": 8, "num_key_value_heads": 4,
                                         "max_position_embeddings": 131072, "rope_theta": 1e6})",
                         .uses_gelu = true,
                         .offsets_norms = true});
  const Json rope = model.setting("rope_scaling").or_else(model.setting("rope_parameters")["full_attention"]);
  expect_default(turned_share(model, rope), 1);
  describe_rope(model, rope);
  describe_window_rope(model);
  expect_default(model.setting("attn_logit_softcapping"), 0);
  return build_gemma2_or_3(model, model.size("sliding_window_pattern", 6), {.normalizes_heads = true});
}

}  // namespace quern::conversion
