// Qwen3.5, dense or with experts: three layers of four have the gated delta rule, and the fourth has gated attention.
// For text, the three position axes of its RoPE are equal, which makes it the ordinary one.

#include "base/error.h"
#include "model/attention.h"
#include "model/convolution.h"
#include "model/feed_forward.h"

namespace quern::families {
namespace {

void add_delta_net(const Layer& layer) {
  constexpr BlockNorms kNorms{"attn_norm"};
  Decoder& model = layer.model;
  const ModelFile& file = model.file;
  const int key_heads = file.size("ssm.group_count");
  const int key_size = file.size("ssm.state_size");
  const int value_heads = file.size("ssm.time_step_rank");
  const int value_width = file.size("ssm.inner_size");
  if (value_width % value_heads != 0)
    fail("the model's ", value_heads, " value heads cannot share a width of ", value_width);

  const DeltaRule rule{
      .input = model.buffer("delta inputs", int64_t{2} * key_heads * key_size + value_width),
      .betas = model.buffer("betas", value_heads),
      .decays = model.buffer("decays", value_heads),
      .decay_rates = file.tensor(layer.name("ssm_a"), {value_heads}).decoded(),
      .key_heads = key_heads,
      .key_size = key_size,
      .output = model.buffer("mixed", value_width),
  };
  const Buffer gates = model.buffer("gates", value_width);
  Matmul::Product decays = layer.project("ssm_alpha", rule.decays);
  decays.linear.bias = file.tensor(layer.name("ssm_dt.bias"), {value_heads}).decoded();
  model.add(Matmul{model.residual,
                   layer.input_norm(kNorms),
                   {layer.project("attn_qkv", rule.input), layer.project("attn_gate", gates),
                    layer.project("ssm_beta", rule.betas), decays}});
  add_convolution(layer, "ssm_conv1d", rule.input, file.size("ssm.conv_kernel"), true);
  model.add(rule);
  model.add(Normalize{rule.output, layer.norm("ssm_norm", rule.value_size()), rule.output});
  model.add(Gate{gates, Activation::kSilu, rule.output});
  layer.add_result("ssm_out", rule.output, kNorms);
}

}  // namespace

Program qwen35(const ModelFile& file) {
  Decoder model(file);
  AttentionBlock attention = read_attention(model, Rotation::Pairing::kHalves);
  attention.normalizes_heads = attention.gates_output = true;
  for (Layer layer{model, 0}; layer.index < model.layers; layer.advance()) {
    if ((layer.index + 1) % file.size("full_attention_interval", 4) == 0) {
      add_attention(layer, attention);
    } else {
      add_delta_net(layer);
    }
    add_feed_forward(layer, {{"post_attention_norm"}});
  }
  return model.finish();
}

}  // namespace quern::families
