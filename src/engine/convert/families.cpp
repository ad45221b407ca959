#include "engine/convert/families.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "base/error.h"

namespace quern {
namespace {

using Value = MetadataValue;

constexpr int64_t kMaxLayers = 1 << 10;
constexpr int64_t kMaxSize = 1 << 22;  // of any one dimension

enum class Biases { kNone, kQkv, kAsConfigured };
enum class Window { kNever, kUnlessNull, kIfEnabled };

/// How a model class of transformers departs from the plainest decoder.
struct Family {
  std::string_view model_class;
  std::string_view architecture;
  bool interleaves_rope = false;
  bool has_qk_norm = false;
  Biases biases = Biases::kNone;
  Window window = Window::kNever;
  int64_t default_head_size = 0;  ///< 0: the width over the heads
};

constexpr std::array kFamilies{
    Family{.model_class = "LlamaForCausalLM",
           .architecture = "llama",
           .interleaves_rope = true,
           .biases = Biases::kAsConfigured},
    Family{.model_class = "MistralForCausalLM",
           .architecture = "llama",
           .interleaves_rope = true,
           .window = Window::kUnlessNull},
    Family{.model_class = "Qwen2ForCausalLM",
           .architecture = "qwen2",
           .biases = Biases::kQkv,
           .window = Window::kIfEnabled},
    Family{.model_class = "Qwen3ForCausalLM",
           .architecture = "qwen3",
           .has_qk_norm = true,
           .window = Window::kIfEnabled,
           .default_head_size = 128},
};

const Family& find_family(const Json& classes) {
  const std::vector<Json> names = classes.items();
  if (names.empty()) classes.reject("is missing");
  std::vector<std::string_view> supported;
  for (const Family& family : kFamilies) {
    if (family.model_class == names.front().string()) return family;
    supported.push_back(family.model_class);
  }
  fail("the architecture ", names.front().string(), " cannot be converted (supported: ", join(supported), ")");
}

class BlueprintReader {
 public:
  explicit BlueprintReader(const Json& config)
      : config_(config),
        family_(find_family(config["architectures"])),
        layers_(config["num_hidden_layers"].integer(1, kMaxLayers)),
        context_(config["max_position_embeddings"].integer(1, INT32_MAX)),
        width_(size("hidden_size")),
        feed_forward_(size("intermediate_size")),
        heads_(size("num_attention_heads")),
        kv_heads_(size("num_key_value_heads", heads_)),
        head_size_(size("head_dim", family_.default_head_size != 0 ? family_.default_head_size : width_ / heads_)) {}

  Blueprint read() && {
    refuse_what_is_not_converted();
    blueprint_.vocabulary_size = size("vocab_size");
    blueprint_.tied_head = config_["tie_word_embeddings"].boolean(false);
    describe_sizes();
    describe_rope();
    blueprint_.tensors.push_back({Blueprint::kEmbedding, "token_embd.weight", {width_, blueprint_.vocabulary_size}});
    for (int64_t layer = 0; layer < layers_; ++layer) map_layer(layer);
    blueprint_.tensors.push_back({"model.norm.weight", "output_norm.weight", {width_}});
    blueprint_.tensors.push_back({Blueprint::kHead, "output.weight", {width_, blueprint_.vocabulary_size}});
    return std::move(blueprint_);
  }

 private:
  int64_t size(const std::string& key, std::optional<int64_t> fallback = {}) const {
    return config_[key].integer(1, kMaxSize, fallback);
  }

  void set(std::string_view key, Value value) {
    blueprint_.metadata.set(concat(family_.architecture, '.', key), std::move(value));
  }

  void refuse_what_is_not_converted() const {
    if (const Json method = config_["quantization_config"].or_else(config_["quantization"]))
      method.reject("says that the weights are already quantized: convert the original model");
    if (const std::string name = config_["hidden_act"].string("silu"); name != "silu" && name != "swish")
      config_["hidden_act"].reject(concat("is ", name, ", but only silu is supported"));
    if (heads_ % kv_heads_ != 0) config_["num_key_value_heads"].reject("does not divide num_attention_heads");
    if (head_size_ == 0 || head_size_ % 2 != 0) fail("RoPE cannot turn heads of size ", head_size_);
  }

  /// The file holds no sliding window. A context that ends where the window would first slide has the same results.
  int64_t usable_context() const {
    return has_sliding_window() ? std::min(context_, config_["sliding_window"].integer(1, INT64_MAX, 4096)) : context_;
  }

  bool has_sliding_window() const {
    const Json window = config_["sliding_window"];
    if (family_.window == Window::kNever || (window.is_written() && !window)) return false;
    if (family_.window == Window::kUnlessNull) return true;
    if (!config_["use_sliding_window"].boolean(false)) return false;
    const std::vector<Json> types = config_["layer_types"].items();
    if (types.empty()) return config_["max_window_layers"].integer(0, INT64_MAX, 28) < layers_;
    return std::ranges::any_of(types, [](const Json& type) { return type.string() != "full_attention"; });
  }

  void describe_sizes() {
    blueprint_.metadata.set("general.architecture", Value::string(std::string(family_.architecture)));
    set("block_count", Value::u32(layers_));
    set("context_length", Value::u32(usable_context()));
    set("vocab_size", Value::u32(blueprint_.vocabulary_size));
    set("embedding_length", Value::u32(width_));
    set("feed_forward_length", Value::u32(feed_forward_));
    set("attention.head_count", Value::u32(heads_));
    set("attention.head_count_kv", Value::u32(kv_heads_));
    set("attention.key_length", Value::u32(head_size_));
    set("attention.value_length", Value::u32(head_size_));
    set("attention.layer_norm_rms_epsilon", Value::f32(config_["rms_norm_eps"].real(0, 1, 1e-6)));
  }

  void describe_rope() {
    const Json rope = config_["rope_scaling"].or_else(config_["rope_parameters"]);
    const auto setting = [&](const std::string& key) { return rope[key].or_else(config_[key]); };
    if (rope["full_attention"]) rope.reject("is given by layer type, which is not supported");
    expect_default(setting("partial_rotary_factor"), 1);
    const double base = setting("rope_theta").real(1, 1e30, 10000);
    set("rope.freq_base", Value::f32(base));
    set("rope.dimension_count", Value::u32(head_size_));

    const std::string type = rope["rope_type"].or_else(rope["type"]).string("default");
    if (type == "default") return;
    // Other engines read a table of divisors only for the llama architecture.
    const bool is_llama3 = type == "llama3" && family_.architecture == "llama";
    if (!is_llama3 && type != "linear" && type != "yarn")
      rope.reject(concat("has the type ", type, " (supported: default, linear, yarn, and llama3 in Llama models)"));
    const double factor = rope["factor"].real(1, 1e9);
    const int64_t trained = setting("original_max_position_embeddings").integer(1, INT32_MAX, context_);
    if (is_llama3) return tabulate_llama3_scaling(rope, base, factor, trained);
    set("rope.scaling.type", Value::string(type));
    set("rope.scaling.factor", Value::f32(factor));
    if (type == "linear") return;

    set("rope.scaling.original_context_length", Value::u32(trained));
    expect_default(rope["beta_fast"], 32);
    expect_default(rope["beta_slow"], 1);
    expect_default(rope["attention_factor"], 1 + 0.1 * std::log(factor));
    expect_default(rope["mscale_all_dim"], 0);
    if (!rope["truncate"].boolean(true)) rope["truncate"].reject("is false, which is not supported");
  }

  static void expect_default(const Json& setting, double usual) {
    if (std::abs(setting.real(-HUGE_VAL, HUGE_VAL, usual) - usual) > 1e-6)
      setting.reject(concat("is supported only at its default of ", usual));
  }

  /// Slows by `factor` the pairs that turn few times within the trained context, and spares those that turn often.
  void tabulate_llama3_scaling(const Json& rope, double base, double factor, int64_t trained) {
    const double few = rope["low_freq_factor"].real(0, 1e9);
    const double often = rope["high_freq_factor"].real(few, 1e9);
    for (int64_t i = 0; i < head_size_; i += 2) {
      const double turns = trained * std::pow(base, -static_cast<double>(i) / head_size_) / (2 * std::numbers::pi);
      const double spared = turns <= few ? 0 : std::min(1.0, (turns - few) / (often - few));
      blueprint_.rope_divisors.push_back(1 / (spared + (1 - spared) / factor));
    }
  }

  void map_layer(int64_t layer) {
    const auto add = [&](const std::string& source, const std::string& target, std::vector<int64_t> shape,
                         int64_t head = 0) {
      blueprint_.tensors.push_back(
          {concat("model.layers.", layer, '.', source), concat("blk.", layer, '.', target), std::move(shape), head});
    };
    const auto linear = [&](const std::string& source, const std::string& target, int64_t inputs, int64_t outputs,
                            bool has_bias, int64_t head = 0) {
      add(source + ".weight", target + ".weight", {inputs, outputs}, head);
      if (has_bias) add(source + ".bias", target + ".bias", {outputs}, head);
    };
    const bool attention_bias = family_.biases == Biases::kAsConfigured && config_["attention_bias"].boolean(false);
    const bool mlp_bias = family_.biases == Biases::kAsConfigured && config_["mlp_bias"].boolean(false);
    const bool qkv_bias = family_.biases == Biases::kQkv || attention_bias;
    const int64_t interleaved_head = family_.interleaves_rope ? head_size_ : 0;

    add("input_layernorm.weight", "attn_norm.weight", {width_});
    linear("self_attn.q_proj", "attn_q", width_, heads_ * head_size_, qkv_bias, interleaved_head);
    linear("self_attn.k_proj", "attn_k", width_, kv_heads_ * head_size_, qkv_bias, interleaved_head);
    linear("self_attn.v_proj", "attn_v", width_, kv_heads_ * head_size_, qkv_bias);
    if (family_.has_qk_norm) {
      add("self_attn.q_norm.weight", "attn_q_norm.weight", {head_size_});
      add("self_attn.k_norm.weight", "attn_k_norm.weight", {head_size_});
    }
    linear("self_attn.o_proj", "attn_output", heads_ * head_size_, width_, attention_bias);
    add("post_attention_layernorm.weight", "ffn_norm.weight", {width_});
    linear("mlp.gate_proj", "ffn_gate", width_, feed_forward_, mlp_bias);
    linear("mlp.up_proj", "ffn_up", width_, feed_forward_, mlp_bias);
    linear("mlp.down_proj", "ffn_down", feed_forward_, width_, mlp_bias);
  }

  const Json& config_;
  const Family& family_;
  int64_t layers_, context_, width_, feed_forward_, heads_, kv_heads_, head_size_;
  Blueprint blueprint_;
};

}  // namespace

Blueprint read_blueprint(const Json& config) { return BlueprintReader(config).read(); }

}  // namespace quern
