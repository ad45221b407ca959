#include "engine/convert/builder.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"

namespace quern::conversion {
namespace {

constexpr int64_t kMaxLayers = 1 << 10;
constexpr int64_t kMaxSize = 1 << 22;  // of any one dimension

void check_quantization(const Json& config, const Traits& traits) {
  const Json method = config["quantization_config"].or_else(config["quantization"]);
  if (method && !(traits.may_be_mxfp4 && method["quant_method"].string("") == "mxfp4"))
    method.reject("says that the weights are already quantized: convert the original model");
}

void check_activation(const Builder& model) {
  const Json setting = model.setting(model.traits.uses_gelu ? "hidden_activation" : "hidden_act");
  const std::string_view usual = model.traits.uses_gelu ? "gelu_pytorch_tanh" : "silu";
  const std::string name = setting.string(usual);
  if ((name == "swish" ? "silu" : name) != usual)
    setting.reject(concat("is ", name, ", but only ", usual, " is supported"));
}

std::vector<bool> every(int64_t period, int64_t layers) {
  std::vector<bool> chosen(layers);
  for (int64_t layer = period - 1; layer < layers; layer += period) chosen[layer] = true;
  return chosen;
}

Order interleaved_halves(int64_t head_size) {
  return [=](int64_t output) {
    const int64_t within = output % head_size;
    return output - within + within / 2 + within % 2 * (head_size / 2);
  };
}

}  // namespace

Builder::Builder(const Json& config, const Traits& traits)
    : traits(traits),
      text_config(config["text_config"].or_else(config)),
      defaults(Json::parse(traits.defaults, "the defaults of config.json")),
      layers(setting("num_hidden_layers").integer(1, kMaxLayers)),
      context(setting("max_position_embeddings").integer(1, INT32_MAX)),
      width(size("hidden_size")),
      heads(size("num_attention_heads")),
      kv_heads(size("num_key_value_heads", heads)),
      head_size(size("head_dim", width / heads)) {
  check_quantization(config, traits);
  check_activation(*this);
  if (heads % kv_heads != 0) setting("num_key_value_heads").reject("does not divide num_attention_heads");

  blueprint.metadata.set("general.architecture", Value::string(std::string(traits.architecture)));
  blueprint.vocabulary_size = copy_size("vocab_size", "vocab_size");
  blueprint.tied_head = setting("tie_embedding")
                            .or_else(config["tie_word_embeddings"])
                            .or_else(setting("tie_word_embeddings"))
                            .boolean(false);
  set("block_count", Value::u32(layers));
  set("context_length", Value::u32(context));
  set("embedding_length", Value::u32(width));
  set("attention.head_count", Value::u32(heads));
  set("attention.head_count_kv", Value::u32(kv_heads));
  set_head_size(head_size);
  set("attention.layer_norm_rms_epsilon",
      Value::f32(setting("norm_eps").or_else(setting("rms_norm_eps")).real(0, 1, 1e-6)));
  add(Blueprint::kEmbedding, "token_embd.weight", {width, blueprint.vocabulary_size});
}

Json Builder::setting(const std::string& key) const {
  return text_config[key].is_written() || !defaults[key] ? text_config[key] : defaults[key];
}

int64_t Builder::size(const Json& setting, std::optional<int64_t> fallback) {
  return setting.integer(1, kMaxSize, fallback);
}

std::vector<bool> Builder::full_attention_layers(std::string_view other, int64_t period) const {
  const Json types = setting("layer_types");
  if (!types) return every(period, layers);
  std::vector<bool> full;
  for (const Json& type : types.items()) {
    full.push_back(type.string() == "full_attention");
    if (!full.back() && type.string() != other) type.reject(concat("is neither full_attention nor ", other));
  }
  if (std::ssize(full) != layers) types.reject(concat("has ", full.size(), " items for ", layers, " layers"));
  return full;
}

int64_t Builder::full_attention_period(std::string_view other, int64_t period) const {
  const std::vector<bool> full = full_attention_layers(other, period);
  const int64_t found = std::find(full.begin(), full.end(), true) - full.begin() + 1;
  if (full != every(found, layers)) setting("layer_types").reject("does not repeat evenly, and GGUF cannot say so");
  return found;
}

void Builder::set(std::string_view key, Value value) {
  blueprint.metadata.set(concat(traits.architecture, '.', key), std::move(value));
}

int64_t Builder::copy_size(std::string_view key, const std::string& from) {
  set(key, Value::u32(size(from)));
  return size(from);
}

void Builder::set_head_size(int64_t size, const std::string& suffix) {
  if (size == 0 || size % 2 != 0) fail("RoPE cannot turn heads of size ", size);
  for (const char* key : {"attention.key_length", "attention.value_length", "rope.dimension_count"})
    set(key + suffix, Value::u32(size));
}

void Builder::end_context_at_window() {
  set("context_length", Value::u32(std::min(context, setting("sliding_window").integer(1, INT64_MAX, context))));
}

TensorMapping& Builder::add(const std::string& source, const std::string& target, const Shape& shape) {
  return blueprint.tensors.emplace_back(TensorMapping{source, target, shape});
}

void Builder::add_norm(const std::string& source, const std::string& target, int64_t size) {
  TensorMapping& norm = add(source + ".weight", target + ".weight", {size});
  if (traits.offsets_norms) norm.adjust = [](float weight) { return weight + 1; };
}

Blueprint Builder::finish(const std::string& norm, const std::string& target) {
  add_norm(norm, target, width);
  add(Blueprint::kHead, "output.weight", {width, blueprint.vocabulary_size});
  return std::move(blueprint);
}

void expect_default(const Json& setting, double usual) {
  if (std::abs(setting.real(-HUGE_VAL, HUGE_VAL, usual) - usual) > 1e-6)
    setting.reject(concat("is supported only at its default of ", usual));
}

std::string LayerBuilder::source(std::string_view name) const { return concat("model.layers.", index, '.', name); }
std::string LayerBuilder::target(std::string_view name) const { return concat("blk.", index, '.', name); }

TensorMapping& LayerBuilder::add(const std::string& from, const std::string& to, const Shape& shape) const {
  return model.add(source(from), target(to), shape);
}

void LayerBuilder::add_norm(const std::string& from, const std::string& to, std::optional<int64_t> size) const {
  model.add_norm(source(from), target(to), size.value_or(model.width));
}

TensorMapping& LayerBuilder::add_linear(const std::string& from, const std::string& to, int64_t inputs, int64_t outputs,
                                        bool has_bias, const Order& order) const {
  TensorMapping& matrix = add(from + ".weight", to + ".weight", {inputs, outputs});
  matrix.outputs = order;
  if (has_bias) add(from + ".bias", to + ".bias", {outputs}).outputs = order;
  return matrix;
}

void LayerBuilder::add_attention(const AttentionTensors& attention) const {
  const int64_t head_size = attention.head_size != 0 ? attention.head_size : model.head_size;
  const int64_t queries = model.heads * head_size;
  const int64_t keys = (attention.kv_heads != 0 ? attention.kv_heads : model.kv_heads) * head_size;
  const Order order = attention.interleaves_halves ? interleaved_halves(head_size) : Order();
  const bool has_bias = attention.has_qkv_bias;

  add_norm("input_layernorm", "attn_norm");
  add_linear("self_attn.q_proj", "attn_q", model.width, attention.gates_output ? 2 * queries : queries, has_bias,
             order);
  if (attention.has_keys) add_linear("self_attn.k_proj", "attn_k", model.width, keys, has_bias, order);
  if (attention.has_values) add_linear("self_attn.v_proj", "attn_v", model.width, keys, has_bias);
  if (attention.normalizes_heads) {
    add_norm("self_attn.q_norm", "attn_q_norm", head_size);
    if (attention.has_keys) add_norm("self_attn.k_norm", "attn_k_norm", head_size);
  }
  add_linear("self_attn.o_proj", "attn_output", queries, model.width, attention.has_output_bias);
}

void LayerBuilder::add_feed_forward(int64_t hidden, bool has_bias, const std::string& module,
                                    const std::string& suffix) const {
  add_linear(module + ".gate_proj", "ffn_gate" + suffix, model.width, hidden, has_bias);
  add_linear(module + ".up_proj", "ffn_up" + suffix, model.width, hidden, has_bias);
  add_linear(module + ".down_proj", "ffn_down" + suffix, hidden, model.width, has_bias);
}

}  // namespace quern::conversion
