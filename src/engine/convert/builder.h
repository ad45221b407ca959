#pragma once

#include "engine/convert/blueprint.h"
#include "files/json.h"

namespace quern::conversion {

using Value = MetadataValue;

/// What holds throughout a family.
struct Traits {
  std::string_view architecture;
  std::string_view defaults = "{}";  ///< JSON: what transformers assumes where config.json is silent
  bool uses_gelu = false;            ///< or else SiLU
  bool offsets_norms = false;        ///< their weights are stored less 1
  bool may_be_mxfp4 = false;
};

/// Makes a blueprint. It starts with the keys that all families have, and the embedding.
class Builder {
 public:
  Builder(const Json& config, const Traits& traits);

  /// Of the text model, or the family's default.
  Json setting(const std::string& key) const;
  int64_t size(const std::string& key, std::optional<int64_t> fallback = {}) const {
    return size(setting(key), fallback);
  }
  static int64_t size(const Json& setting, std::optional<int64_t> fallback = {});

  /// For each layer, whether it has full attention and not the type `other`. Without a list, every `period`th has.
  std::vector<bool> full_attention_layers(std::string_view other, int64_t period) const;
  /// The same as one number. Fails if the listed layers have no period.
  int64_t full_attention_period(std::string_view other, int64_t period) const;

  /// Sets ARCHITECTURE.`key`.
  void set(std::string_view key, Value value);
  /// Sets `key` to the size that the setting `from` gives, and returns that.
  int64_t copy_size(std::string_view key, const std::string& from);
  void set_head_size(int64_t size, const std::string& suffix = "");

  /// For files that hold no window. A context that ends where the window would first slide has the same results.
  void end_context_at_window();

  TensorMapping& add(const std::string& source, const std::string& target, const Shape& shape);
  /// The names lack ".weight".
  void add_norm(const std::string& source, const std::string& target, int64_t size);

  /// Adds the last norm and the head.
  Blueprint finish(const std::string& norm = "model.norm", const std::string& target = "output_norm");

  const Traits traits;
  const Json text_config;
  const Json defaults;
  const int64_t layers, context, width, heads, kv_heads, head_size;
  Blueprint blueprint;
};

/// Fails unless `setting` is absent or `usual`.
void expect_default(const Json& setting, double usual);

struct AttentionTensors {
  int64_t head_size = 0;            ///< 0: the model's
  int64_t kv_heads = 0;             ///< 0: the model's
  bool interleaves_halves = false;  ///< of query and key heads, for a RoPE that turns neighbours
  bool has_qkv_bias = false;
  bool has_output_bias = false;
  bool normalizes_heads = false;
  bool gates_output = false;  ///< the query matrix gives the gates too
  bool has_keys = true;
  bool has_values = true;
};

/// Adds one layer's tensors, by their names within the layer.
struct LayerBuilder {
  std::string source(std::string_view name) const;
  std::string target(std::string_view name) const;

  TensorMapping& add(const std::string& from, const std::string& to, const Shape& shape) const;

  // These names lack ".weight" and ".bias".
  void add_norm(const std::string& from, const std::string& to, std::optional<int64_t> size = {}) const;
  /// Returns the matrix.
  TensorMapping& add_linear(const std::string& from, const std::string& to, int64_t inputs, int64_t outputs,
                            bool has_bias = false, const Order& order = {}) const;

  /// With the norm before it.
  void add_attention(const AttentionTensors& attention) const;
  /// The matrices gate_proj, up_proj and down_proj of `module`.
  void add_feed_forward(int64_t hidden, bool has_bias = false, const std::string& module = "mlp",
                        const std::string& suffix = "") const;

  Builder& model;
  int64_t index = 0;
};

}  // namespace quern::conversion
