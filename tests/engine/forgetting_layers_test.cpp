// Sessions and chats on the families whose layers forget: those with windows, convolutions or the delta rule.

#include "engine/allocations.h"
#include "quern/chat.h"
#include "support/expect_error.h"
#include "support/scratch_folder.h"
#include "support/tiny_model.h"

namespace quern {
namespace {

using Logits = std::vector<float>;
constexpr int kWidth = TinyModel::kWidth;

class ForgettingLayersTest : public testing::TestWithParam<std::string> {
 protected:
  ForgettingLayersTest() {
    const std::string& family = GetParam();
    for (const auto& [key, value] : Metadata::Entries(tiny.metadata.entries())) {
      if (key.starts_with("llama.")) tiny.metadata.set(family + key.substr(5), value);
    }
    tiny.metadata.set("general.architecture", MetadataValue::string(family));
    for (const std::string layer : {"blk.0.", "blk.1."}) {
      add(layer + "post_attention_norm.weight", {kWidth});
      for (const char* name : {"attn_q_norm.weight", "attn_k_norm.weight"}) add(layer + name, {16});
    }
    family == "gpt-oss" ? add_window_and_experts() : family == "lfm2" ? add_convolution() : add_delta_rule();
    for (int i = 0; i < 400; ++i) text.push_back(i * i % TinyModel::kVocabulary);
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
  void set(const std::string& key, int value) { tiny.metadata.set(GetParam() + "." + key, MetadataValue::u32(value)); }

  void add(const std::string& name, const std::vector<int64_t>& shape) {
    tiny.tensors[name] = tiny.random.of(tiny.random.values(Tensor{.shape = shape}.rows() * shape.front()), shape);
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

TEST_P(ForgettingLayersTest, ASequenceIsTheSameAloneAndBesideOthers) {
  Session alone = start();
  Session shared = start({.threads = 3, .sequences = 3});
  const auto beside_others = [&](std::span<const Token> tokens) {
    Logits logits;
    const Session::Input inputs[] = {{2, part(7, 30), 0}, {1, tokens, 1}, {0, part(50, 1), 0}};
    shared.read(inputs, [&](std::span<float> row) { logits.assign(row.begin(), row.end()); });
    return logits;
  };
  EXPECT_EQ(beside_others(part(0, 300)), next(alone, part(0, 300)));
  for (int i = 300; i < 305; ++i) EXPECT_EQ(beside_others(part(i, 1)), next(alone, part(i, 1)));
}

TEST_P(ForgettingLayersTest, AGeneratedTokenAllocatesNothing) {
  Session session = start({.threads = 2});
  for (const Sampling& sampling : {Sampling{.repeat_last_n = -1, .repeat_penalty = 1.1F}, Sampling{.top_k = 0}}) {
    std::vector<int64_t> counts;
    counts.reserve(400);
    complete(session, "x", {.sampling = sampling, .max_tokens = 300, .ignore_eos = true}, [&](std::string_view piece) {
      if (!piece.empty()) counts.push_back(allocations());
      return true;
    });
    ASSERT_GT(counts.size(), 100);
    EXPECT_EQ(counts.front(), counts.back());
  }
}

TEST_P(ForgettingLayersTest, AReusedSlotLeaksNothing) {
  Session fresh = start();
  Session reused = start();
  reused.read(part(100, 300));
  reused.checkpoint();
  reused.rewind(0);
  EXPECT_EQ(next(reused, part(0, 2)), next(fresh, part(0, 2)));
  EXPECT_EQ(next(reused, part(2, 90)), next(fresh, part(2, 90)));
}

TEST_P(ForgettingLayersTest, ResumingFromACheckpointIsLikeStartingAfresh) {
  Session fresh = start({.micro_batch = 8});
  const Logits expected = next(fresh, part(0, 130));
  Session resumed = start({.micro_batch = 8});
  resumed.read(part(0, 100));
  resumed.checkpoint();
  for (int attempt = 0; attempt < 2; ++attempt) {
    resumed.read(text);
    resumed.rewind(200);
    ASSERT_EQ(resumed.tokens().size(), 100);
  }
  EXPECT_EQ(next(resumed, part(100, 30)), expected);
}

TEST_P(ForgettingLayersTest, CheckpointsKeepToTheirBudget) {
  Session session = start({.micro_batch = 8, .checkpoint_mebibytes = 0});
  EXPECT_EQ(memory_need(session.model(), session.options()).checkpoints, 0);
  session.read(part(0, 100));
  session.checkpoint();
  session.read(text);
  session.rewind(100);
  EXPECT_TRUE(session.tokens().empty());
}

TEST_P(ForgettingLayersTest, AChatThatDropsReasoningReadsOnlyTheLastReplyAgain) {
  Session session = start({.micro_batch = 8});
  Chat chat(session, {.generation = {.sampling = {.seed = 1}, .max_tokens = 200, .ignore_eos = true},
                      .chat_template = "{% for m in messages %}<|im_start|>{{ m.content[:60] }}<|im_end|>{% endfor %}"
                                       "{% if add_generation_prompt %}<|im_start|><think>{% endif %}"});
  constexpr int kOpeningTokens = 8;
  Reply earlier = chat.say("A question");
  for (int turn = 0; turn < 6; ++turn) {
    const Reply reply = chat.say("Another");
    EXPECT_GE(reply.cached_tokens, earlier.cached_tokens + earlier.prompt_tokens - kOpeningTokens);
    earlier = reply;
  }
}

INSTANTIATE_TEST_SUITE_P(Families, ForgettingLayersTest, testing::Values("gpt-oss", "lfm2", "qwen35"));

}  // namespace
}  // namespace quern
