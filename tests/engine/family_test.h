#pragma once

#include <gtest/gtest.h>

#include "quern/session.h"
#include "support/scratch_folder.h"
#include "support/tiny_model.h"

namespace quern {

using Logits = std::vector<float>;

/// A tiny model of the family that is the test's parameter, and a text for it.
class FamilyTest : public testing::TestWithParam<std::string> {
 protected:
  FamilyTest() {
    const std::string& family = GetParam();
    for (const auto& [key, value] : Metadata::Entries(tiny.metadata.entries())) {
      if (key.starts_with("llama.")) tiny.metadata.set(family + key.substr(5), value);
    }
    tiny.metadata.set("general.architecture", MetadataValue::string(family));
    for (int i = 0; i < 400; ++i) text.push_back(i * i % TinyModel::kVocabulary);
    if (family == "llama") return;
    for (const std::string layer : {"blk.0.", "blk.1."}) {
      add(layer + "post_attention_norm.weight", {kWidth});
      for (const char* name : {"attn_q_norm.weight", "attn_k_norm.weight"}) add(layer + name, {16});
    }
    if (family == "gemma3") add_window_and_norms();
    if (family == "gpt-oss") add_window_and_experts();
    if (family == "lfm2") add_convolution();
    if (family == "qwen35") add_delta_rule();
  }

  Session start(const SessionOptions& options = {}) {
    return Session(Model(tiny.save(folder.path() / "model.gguf")), options);
  }

  std::span<const Token> part(int first, int size) const { return std::span(text).subspan(first, size); }

  static Logits next(Session& session, std::span<const Token> tokens) {
    const std::span<float> logits = session.predict(tokens);
    return {logits.begin(), logits.end()};
  }

  ScratchFolder folder;
  TinyModel tiny;
  std::vector<Token> text;

 private:
  static constexpr int kWidth = TinyModel::kWidth;

  void set(const std::string& key, int value) { tiny.metadata.set(GetParam() + "." + key, MetadataValue::u32(value)); }

  void add(const std::string& name, const std::vector<int64_t>& shape) {
    tiny.tensors[name] = tiny.random.of(tiny.random.values(Tensor{.shape = shape}.rows() * shape.front()), shape);
  }

  void add_window_and_norms() {
    set("attention.sliding_window", 100);
    set("attention.sliding_window_pattern", 2);
    for (const std::string layer : {"blk.0.", "blk.1."}) add(layer + "post_ffw_norm.weight", {kWidth});
  }

  void add_window_and_experts() {
    set("attention.sliding_window", 20);
    set("expert_count", 3);
    set("expert_used_count", 2);
    for (const std::string layer : {"blk.0.", "blk.1."}) {
      add(layer + "attn_sinks.weight", {4});
      add(layer + "ffn_gate_inp.weight", {kWidth, 3});
      add(layer + "ffn_gate_up_exps.weight", {kWidth, 2 * TinyModel::kHidden, 3});
      add(layer + "ffn_down_exps.weight", {TinyModel::kHidden, kWidth, 3});
    }
  }

  void add_convolution() {
    tiny.metadata.set("lfm2.attention.head_count_kv", MetadataValue::array(MetadataValue::Integers{0, 2}));
    set("shortconv.l_cache", 3);
    tiny.tensors["token_embd_norm.weight"] = tiny.tensors["output_norm.weight"];
    add("blk.0.shortconv.in_proj.weight", {kWidth, 3 * kWidth});
    add("blk.0.shortconv.conv.weight", {3, kWidth});
    add("blk.0.shortconv.out_proj.weight", {kWidth, kWidth});
  }

  /// With a third layer that predicts further tokens, and is left out.
  void add_delta_rule() {
    for (const auto& [key, value] : {std::pair("block_count", 3),
                                     {"nextn_predict_layers", 1},
                                     {"full_attention_interval", 2},
                                     {"ssm.conv_kernel", 4},
                                     {"ssm.state_size", 16},
                                     {"ssm.group_count", 1},
                                     {"ssm.time_step_rank", 2},
                                     {"ssm.inner_size", 32}}) {
      set(key, value);
    }
    for (const auto& [name, outputs] : {std::pair("0.attn_qkv", 64),
                                        {"0.attn_gate", 32},
                                        {"0.ssm_beta", 2},
                                        {"0.ssm_alpha", 2},
                                        {"1.attn_q", 2 * kWidth}}) {
      add(concat("blk.", name, ".weight"), {kWidth, outputs});
    }
    add("blk.0.ssm_conv1d.weight", {4, 64});
    add("blk.0.ssm_dt.bias", {2});
    add("blk.0.ssm_norm.weight", {16});
    add("blk.0.ssm_out.weight", {32, kWidth});
    tiny.tensors["blk.0.ssm_a"] = tiny.random.of({-0.001F, -0.1F}, {2});
  }
};

}  // namespace quern
