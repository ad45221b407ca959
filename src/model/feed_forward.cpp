#include "model/feed_forward.h"

#include "base/error.h"

namespace quern {
namespace {

Buffer add_hidden(const Layer& layer, const FeedForwardBlock& block, const std::string& suffix, int width) {
  const Buffer hidden = layer.model.buffer("hidden", width);
  layer.model.add(GatedMatmul{
      .input = layer.model.residual,
      .norm = layer.input_norm(block.norms),
      .gate = layer.project("ffn_gate" + suffix, hidden).linear,
      .up = layer.project("ffn_up" + suffix, hidden).linear,
      .output = hidden,
      .activation = block.activation,
  });
  return hidden;
}

std::vector<Experts::Expert> read_experts(const Layer& layer, int count) {
  Decoder& model = layer.model;
  const ModelFile& file = model.file;
  const int64_t width = model.residual.width;
  const int64_t hidden = file.has("expert_feed_forward_length") ? file.size("expert_feed_forward_length")
                                                                : file.size("feed_forward_length");
  const auto stack = [&](const char* tensor, int64_t inputs, int64_t outputs) {
    const std::string name = layer.name(tensor);
    return Linear{&file.tensor(name + ".weight", {inputs, outputs, count}),
                  file.optional_floats(name + ".bias", {outputs, count})};
  };
  // Some files have each expert's gate and then its up matrix in one tensor.
  const bool fused = file.has_tensor(layer.name("ffn_gate_up_exps.weight"));
  const int64_t stride = fused ? 2 * hidden : hidden;
  const Linear gates = stack(fused ? "ffn_gate_up_exps" : "ffn_gate_exps", width, stride);
  const Linear ups = fused ? gates : stack("ffn_up_exps", width, stride);
  const Linear downs = stack("ffn_down_exps", hidden, width);
  const std::vector<float> scales = file.optional_floats(layer.name("ffn_down_exps.scale"), {count});

  std::vector<Experts::Expert> experts(count);
  for (int i = 0; i < count; ++i) {
    experts[i] = {model.part(gates, i * stride, hidden), model.part(ups, (i + 1) * stride - hidden, hidden),
                  model.part(downs, i * width, width), scales.empty() ? 1 : scales[i]};
  }
  return experts;
}

/// Every row takes this expert, as far as a gate of its own says.
Buffer add_shared_hidden(const Layer& layer, const FeedForwardBlock& block) {
  Decoder& model = layer.model;
  const Buffer gate = model.buffer("shared gate", 1);
  model.add(Matmul{model.residual, layer.input_norm(block.norms), {layer.project("ffn_gate_inp_shexp", gate)}});
  const Buffer hidden = add_hidden(layer, block, "_shexp", model.file.size("expert_shared_feed_forward_length"));
  model.add(Gate{gate, Activation::kSigmoid, hidden});
  return hidden;
}

}  // namespace

void add_feed_forward(const Layer& layer, const FeedForwardBlock& block) {
  if (!has_experts(layer)) return layer.add_result("ffn_down", add_dense_hidden(layer, block), block.norms);
  // Both kinds of expert read the residual stream before either adds to it.
  const bool has_shared = layer.model.file.has_tensor(layer.name("ffn_down_shexp.weight"));
  const Buffer shared = has_shared ? add_shared_hidden(layer, block) : Buffer{};
  layer.model.add(add_router(layer, layer.input_norm(block.norms), block));
  if (has_shared) layer.add_result("ffn_down_shexp", shared, block.norms);
}

Buffer add_dense_hidden(const Layer& layer, const FeedForwardBlock& block) {
  return add_hidden(layer, block, "", layer.model.file.count_in(layer.index, "feed_forward_length"));
}

bool has_experts(const Layer& layer) { return layer.model.file.has_tensor(layer.name("ffn_gate_inp.weight")); }

Experts add_router(const Layer& layer, const RmsNorm& router_norm, const FeedForwardBlock& block) {
  Decoder& model = layer.model;
  const int count = model.file.size("expert_count");
  const int used = model.file.size("expert_used_count");
  if (used > count) fail("the model uses ", used, " of its ", count, " experts, which is impossible");
  const Buffer scores = model.buffer("expert scores", count);
  model.add(Matmul{model.residual, router_norm, {layer.project("ffn_gate_inp", scores)}});
  return {
      .input = model.residual,
      .norm = layer.input_norm(block.norms),
      .scores = scores,
      .used = used,
      .experts = read_experts(layer, count),
      .activation = block.activation,
      .output = model.residual,
      .accumulate = true,
  };
}

}  // namespace quern
