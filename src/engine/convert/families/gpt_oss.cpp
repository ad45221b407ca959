// gpt-oss, whose experts are stored as MXFP4 or as transposed floats.

#include "base/error.h"
#include "engine/convert/experts.h"
#include "engine/convert/families.h"
#include "engine/convert/rope.h"

namespace quern::conversion {
namespace {

/// One of an expert's linear maps. The outputs of `places` of them take turns in the tensor `source`.
struct ExpertMap {
  std::string source;
  int64_t inputs, outputs, experts;
  int place = 0;
  int places = 1;

  int64_t stored_outputs() const { return places * outputs; }

  Piece piece_of(const Tensor& stored) const {
    return {stored, outputs, [first = place, step = places](int64_t output) { return first + output * step; }};
  }

  Piece mxfp4_weights(Checkpoint& checkpoint, int64_t expert) const {
    constexpr int64_t kBlock = kMXFP4.block_weights;
    if (inputs % kBlock != 0) fail("tensor ", source, "_blocks cannot hold rows of ", inputs, " in blocks of ", kBlock);
    const int64_t blocks = inputs / kBlock;
    const Tensor& codes = checkpoint.take_bytes(source + "_blocks", {kBlock / 2, blocks, stored_outputs(), experts});
    const Tensor& exponents = checkpoint.take_bytes(source + "_scales", {blocks, stored_outputs(), experts});
    Piece piece = piece_of(matrix_of(codes, inputs / 2, stored_outputs(), expert));
    piece.exponents = matrix_of(exponents, blocks, stored_outputs(), expert);
    return piece;
  }

  Piece weights(Checkpoint& checkpoint, int64_t expert) const {
    if (checkpoint.find(source + "_blocks") != nullptr) return mxfp4_weights(checkpoint, expert);
    const Tensor& stack = checkpoint.take(source, {stored_outputs(), inputs, experts});
    Piece piece = piece_of(matrix_of(stack, stored_outputs(), inputs, expert));
    piece.is_transposed = true;
    return piece;
  }

  Piece bias(Checkpoint& checkpoint, int64_t expert) const {
    return piece_of(
        matrix_of(checkpoint.take(source + "_bias", {stored_outputs(), experts}), 1, stored_outputs(), expert));
  }
};

void add_expert_map(const LayerBuilder& layer, const std::string& target, const ExpertMap& map) {
  layer.model.add(map.source, layer.target(target + ".weight"), {map.inputs, map.outputs, map.experts}).gather =
      gather_experts(map.experts, std::bind_front(&ExpertMap::weights, map));
  TensorMapping& bias = layer.model.add(map.source, layer.target(target + ".bias"), {map.outputs, map.experts});
  bias.gather = gather_experts(map.experts, std::bind_front(&ExpertMap::bias, map));
  bias.stays_f32 = true;
}

}  // namespace

Blueprint gpt_oss(const Json& config) {
  Builder model(config, {.architecture = "gpt-oss",
                         .defaults = R"({"head_dim": 64, "sliding_window": 128, "rms_norm_eps": 1e-5,
                             "rope_theta": 150000, "rope_parameters": {"rope_type": "yarn", "factor": 32,
                             "truncate": false, "original_max_position_embeddings": 4096}})",
                         .may_be_mxfp4 = true});
  describe_rope(model);
  expect_default(model.setting("swiglu_alpha"), 1.702);
  expect_default(model.setting("swiglu_limit"), 7);
  model.copy_size("attention.sliding_window", "sliding_window");
  model.set("attention.sliding_window_pattern", Value::u32(model.full_attention_period("sliding_attention", 2)));
  model.copy_size("feed_forward_length", "intermediate_size");
  const ExpertSizes experts = describe_experts(model, "intermediate_size");
  const bool has_bias = model.setting("attention_bias").boolean(true);

  for (LayerBuilder layer{model}; layer.index < model.layers; ++layer.index) {
    layer.add_attention({.has_qkv_bias = has_bias, .has_output_bias = has_bias});
    layer.add("self_attn.sinks", "attn_sinks.weight", {model.heads});
    layer.add_norm("post_attention_layernorm", "post_attention_norm");
    add_router(layer, "mlp.router", experts, true);
    const std::string gate_up = layer.source("mlp.experts.gate_up_proj");
    add_expert_map(layer, "ffn_gate_exps", {gate_up, model.width, experts.hidden, experts.count, 0, 2});
    add_expert_map(layer, "ffn_up_exps", {gate_up, model.width, experts.hidden, experts.count, 1, 2});
    add_expert_map(layer, "ffn_down_exps",
                   {layer.source("mlp.experts.down_proj"), experts.hidden, model.width, experts.count});
  }
  return model.finish();
}

}  // namespace quern::conversion
