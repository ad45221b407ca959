#include "engine/convert/rope.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/error.h"

namespace quern::conversion {
namespace {

/// Slows by `factor` the pairs that turn few times within the trained context, and spares those that turn often.
void tabulate_llama3_scaling(Builder& model, const Json& rope, double base, double factor, int64_t trained) {
  const double few = rope["low_freq_factor"].real(0, 1e9);
  const double often = rope["high_freq_factor"].real(few, 1e9);
  for (int64_t i = 0; i < model.head_size; i += 2) {
    const double turns = trained * std::pow(base, -static_cast<double>(i) / model.head_size) / (2 * std::numbers::pi);
    const double spared = turns <= few ? 0 : std::min(1.0, (turns - few) / (often - few));
    model.blueprint.rope_divisors.push_back(1 / (spared + (1 - spared) / factor));
  }
}

}  // namespace

Json rope_settings(const Builder& model) {
  return model.setting("rope_scaling").or_else(model.setting("rope_parameters"));
}

Json turned_share(const Builder& model, const Json& rope) {
  return rope["partial_rotary_factor"].or_else(model.setting("partial_rotary_factor"));
}

void describe_rope(Builder& model, const Json& rope) {
  const auto setting = [&](const std::string& key) { return rope[key].or_else(model.setting(key)); };
  if (rope["full_attention"]) rope.reject("is given by layer type, which is not supported");
  const double base = setting("rope_theta").real(1, 1e30, 10000);
  model.set("rope.freq_base", Value::f32(base));

  const std::string type = rope["rope_type"].or_else(rope["type"]).string("default");
  if (type == "default") return;
  // Other engines read a table of divisors only for some architectures.
  const bool is_llama3 = type == "llama3" && model.traits.architecture == "llama";
  if (!is_llama3 && type != "linear" && type != "yarn")
    rope.reject(concat("has the type ", type, " (supported: default, linear, yarn, and llama3 in Llama models)"));
  const double factor = rope["factor"].real(1, 1e9);
  const int64_t trained = setting("original_max_position_embeddings").integer(1, INT32_MAX, model.context);
  if (is_llama3) return tabulate_llama3_scaling(model, rope, base, factor, trained);
  model.set("rope.scaling.type", Value::string(type));
  model.set("rope.scaling.factor", Value::f32(factor));
  if (type == "linear") return;

  model.set("rope.scaling.original_context_length", Value::u32(trained));
  expect_default(rope["beta_fast"], 32);
  expect_default(rope["beta_slow"], 1);
  expect_default(rope["attention_factor"], 1 + 0.1 * std::log(factor));
  expect_default(rope["mscale_all_dim"], 0);
  if (!rope["truncate"].boolean(true)) model.set("rope.scaling.yarn_truncate", Value::boolean(false));
}

void describe_rope(Builder& model) {
  const Json rope = rope_settings(model);
  expect_default(turned_share(model, rope), 1);
  describe_rope(model, rope);
}

}  // namespace quern::conversion
