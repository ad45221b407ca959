#include "quern/convert.h"

#include <cmath>
#include <iomanip>
#include <utility>

#include "files/gguf.h"
#include "support/expect_error.h"
#include "support/hugging_face_model.h"
#include "support/scratch_folder.h"

namespace quern {
namespace {

using nlohmann::json;
using testing::ElementsAre;

class Convert : public testing::Test {
 protected:
  Gguf run(std::string_view type = "F16", const Progress& progress = {}) {
    for (const auto& [name, content] : model_.files()) source_.write(name, content);
    convert(source_.path(), output_.path() / "m.gguf", type, progress);
    return Gguf(output_.path() / "m.gguf");
  }

  void configure(const char* patch) { model_.config.update(json::parse(patch)); }
  void patch_tokenizer(const std::string& patch) { model_.tokenizer.merge_patch(json::parse(patch)); }

  void add_qkv_biases() {
    model_.add_to_layer("self_attn.q_proj.bias", {32});
    model_.add_to_layer("self_attn.k_proj.bias", {16});
    model_.add_to_layer("self_attn.v_proj.bias", {16});
  }

  void add_byte_tokens() {
    for (int byte = 0; byte < 256; ++byte) {
      const std::string text = concat("<0x", std::hex, std::uppercase, std::setfill('0'), std::setw(2), byte, '>');
      model_.tokenizer["model"]["vocab"][text] = 8 + byte;
    }
  }

  void add_gemma_norms() {
    for (const std::string name : {"pre", "post"}) model_.add_to_layer(name + "_feedforward_layernorm.weight", {32});
    for (const std::string name : {"q", "k"}) model_.add_to_layer("self_attn." + name + "_norm.weight", {8});
  }

  /// With two experts, but without their matrices.
  void make_gpt_oss() {
    configure(R"({"architectures": ["GptOssForCausalLM"], "head_dim": 8, "attention_bias": false,
                  "intermediate_size": 32, "num_local_experts": 2, "num_experts_per_tok": 1})");
    model_.remove_from_layer("mlp.");
    model_.add_to_layer("self_attn.sinks", {4});
    model_.add_to_layer("mlp.router.weight", {2, 32});
    model_.add_to_layer("mlp.router.bias", {2});
    model_.add_to_layer("mlp.experts.gate_up_proj_bias", {2, 64});
    model_.add_to_layer("mlp.experts.down_proj_bias", {2, 32});
  }

  HuggingFaceModel model_;
  ScratchFolder source_;
  ScratchFolder output_;
};

TEST_F(Convert, DescribesTheModel) {
  model_.other_files["generation_config.json"] = R"({"temperature": 0.5, "top_k": 20, "repetition_penalty": 1.25})";
  const Metadata keys = run("bf16").metadata();
  EXPECT_EQ(keys.string("general.architecture"), "llama");
  EXPECT_EQ(keys.string("general.name"), source_.path().filename());
  EXPECT_EQ(keys.integer("general.file_type"), 32);
  EXPECT_EQ(keys.integer("llama.attention.head_count_kv"), 2);
  EXPECT_EQ(keys.integer("llama.attention.key_length"), 8);
  EXPECT_EQ(keys.real("llama.rope.freq_base"), 10000);
  EXPECT_EQ(keys.real("general.sampling.temp"), 0.5);
  EXPECT_EQ(keys.integer("general.sampling.top_k"), 20);
  EXPECT_EQ(keys.real("general.sampling.penalty_repeat"), 1.25);
  EXPECT_FALSE(keys.contains("general.sampling.top_p"));
}

TEST_F(Convert, InterleavesLlamasQueriesAndKeys) {
  configure(R"({"attention_bias": true})");
  add_qkv_biases();
  model_.add_to_layer("self_attn.o_proj.bias", {32});
  const Gguf file = run();
  EXPECT_THAT(file.find("blk.0.attn_k.bias")->decoded(),
              ElementsAre(0, 4, 1, 5, 2, 6, 3, 7, 8, 12, 9, 13, 10, 14, 11, 15));
  EXPECT_EQ(file.find("blk.0.attn_q.weight")->decoded()[25 * 32 + 3], 28 * 32 + 3);
  EXPECT_EQ(file.find("blk.0.attn_v.weight")->decoded()[32], 32);
}

TEST_F(Convert, LeavesQwensRowsInOrder) {
  configure(R"({"architectures": ["Qwen3ForCausalLM"], "head_dim": 8})");
  model_.add_to_layer("self_attn.q_norm.weight", {8});
  model_.add_to_layer("self_attn.k_norm.weight", {8});
  EXPECT_EQ(run().find("blk.0.attn_q.weight")->decoded()[32], 32);

  model_ = {};
  configure(R"({"architectures": ["Qwen2ForCausalLM"], "sliding_window": 16})");
  add_qkv_biases();
  EXPECT_EQ(run().find("blk.0.attn_k.bias")->decoded()[1], 1);
}

TEST_F(Convert, ChoosesEachTensorsFormat) {
  model_.add("lm_head.weight", {300, 32});
  model_.add_to_layer("self_attn.rotary_emb.inv_freq", {4});
  const Gguf tied = run("Q4_0");
  EXPECT_EQ(tied.find("output.weight"), nullptr);
  EXPECT_EQ(tied.find("token_embd.weight")->format, &kQ8_0);
  EXPECT_EQ(tied.find("blk.0.ffn_up.weight")->format, &kQ4_0);
  EXPECT_EQ(tied.find("blk.0.ffn_down.weight")->format, &kF16);
  EXPECT_EQ(tied.find("output_norm.weight")->format, &kF32);

  model_.add("lm_head.weight", {300, 32}).back() = 0;
  const Gguf untied = run("Q4_0");
  EXPECT_EQ(untied.find("token_embd.weight")->format, &kQ4_0);
  EXPECT_EQ(untied.find("output.weight")->format, &kQ8_0);
}

TEST_F(Convert, StreamsLargeTensors) {
  configure(R"({"intermediate_size": 33000})");
  model_.add_to_layer("mlp.gate_proj.weight", {33000, 32});
  model_.add_to_layer("mlp.up_proj.weight", {33000, 32});
  model_.add_to_layer("mlp.down_proj.weight", {32, 33000});
  std::vector<int64_t> left;
  const Gguf file = run("BF16", [&](std::string_view, int64_t done, int64_t total) { left.push_back(total - done); });
  EXPECT_NEAR(file.find("blk.0.ffn_up.weight")->decoded().back(), 33000 * 32, 4096);
  EXPECT_GT(left.size(), file.tensors().size());
  EXPECT_EQ(left.back(), 0);
}

TEST_F(Convert, ScalesRope) {
  configure(R"({"rope_parameters": {"rope_type": "yarn", "rope_theta": 500.0, "factor": 4,
                                    "original_max_position_embeddings": 64}})");
  const Metadata keys = run().metadata();
  EXPECT_EQ(keys.real("llama.rope.freq_base"), 500);
  EXPECT_EQ(keys.string("llama.rope.scaling.type"), "yarn");
  EXPECT_EQ(keys.integer("llama.rope.scaling.original_context_length"), 64);

  configure(R"({"rope_parameters": null, "rope_scaling": {"type": "linear", "factor": 2.0}})");
  EXPECT_EQ(run().metadata().real("llama.rope.scaling.factor"), 2);

  configure(R"({"rope_theta": 10000, "rope_scaling": {"rope_type": "llama3", "factor": 8, "low_freq_factor": 1,
                "high_freq_factor": 4, "original_max_position_embeddings": 1024}})");
  // From transformers' frequencies.
  EXPECT_THAT(run().find("rope_freqs.weight")->decoded(), ElementsAre(1, 1, testing::FloatNear(3.2396, 1e-4), 8));
}

TEST_F(Convert, RefusesSettingsThatItWouldLose) {
  const auto expect_refusal = [&](const char* patch, const char* message) {
    model_ = {};
    configure(patch);
    EXPECT_ERROR(run(), message);
  };
  expect_refusal(R"({"architectures": ["GPT2LMHeadModel"]})", "GPT2LMHeadModel cannot be converted (supported: Llama");
  expect_refusal(R"({"hidden_act": "gelu"})", "config.json: hidden_act is gelu");
  expect_refusal(R"({"hidden_size": "32"})", "hidden_size is not an integer");
  expect_refusal(R"({"num_attention_heads": 0})", "num_attention_heads is 0");
  expect_refusal(R"({"quantization_config": {"bits": 4}})", "already quantized");
  expect_refusal(R"({"partial_rotary_factor": 0.5})", "partial_rotary_factor");
  expect_refusal(R"({"rope_scaling": {"type": "dynamic", "factor": 2}})", "has the type dynamic");
  expect_refusal(R"({"rope_scaling": {"type": "yarn", "factor": 2, "beta_fast": 8}})", "rope_scaling.beta_fast");
  expect_refusal(R"({"tie_word_embeddings": false})", "lack the tensor lm_head.weight");
  expect_refusal(R"({"intermediate_size": 64})", "has the shape 40 x 32, but config.json implies 64 x 32");
  expect_refusal(R"({"vocab_size": 5})", "the embedding has only 5 rows");
}

TEST_F(Convert, EndsTheContextAtASlidingWindow) {
  configure(R"({"architectures": ["MistralForCausalLM"], "sliding_window": null})");
  EXPECT_EQ(run().metadata().integer("llama.context_length"), 8192);
  configure(R"({"sliding_window": 16})");
  EXPECT_EQ(run().metadata().integer("llama.context_length"), 16);

  add_qkv_biases();
  configure(R"({"architectures": ["Qwen2ForCausalLM"], "max_window_layers": 0})");
  EXPECT_EQ(run().metadata().integer("qwen2.context_length"), 8192);
  configure(R"({"use_sliding_window": true})");
  EXPECT_EQ(run().metadata().integer("qwen2.context_length"), 16);
}

TEST_F(Convert, TakesGemma3OutOfItsWrapper) {
  configure(R"({"head_dim": 8, "query_pre_attn_scalar": 16, "rope_scaling": {"rope_type": "linear", "factor": 8}})");
  add_gemma_norms();
  model_.config = {{"architectures", {"Gemma3ForConditionalGeneration"}}, {"text_config", model_.config}};
  for (const auto& [name, weights] : std::exchange(model_.tensors, {}))
    model_.tensors["language_model." + name] = weights;
  model_.add("vision_tower.patch_embedding.weight", {2, 2});
  const Gguf file = run();
  EXPECT_EQ(file.find("blk.0.post_ffw_norm.weight")->decoded()[5], 6);
  EXPECT_EQ(file.metadata().real("gemma3.attention.scale"), 0.25);
  EXPECT_EQ(file.metadata().real("gemma3.final_logit_softcapping"), 0);
  EXPECT_EQ(file.metadata().real("gemma3.rope.freq_base"), 1e6);
  EXPECT_EQ(file.metadata().real("gemma3.rope.freq_base_swa"), 1e4);

  model_.config["text_config"]["use_bidirectional_attention"] = true;
  EXPECT_ERROR(run(), "text_config.use_bidirectional_attention");
}

TEST_F(Convert, DescribesGemma4) {
  configure(R"({"architectures": ["Gemma4ForCausalLM"], "head_dim": 4, "global_head_dim": 8, "attention_k_eq_v": true,
      "hidden_size_per_layer_input": 0, "rope_parameters": {"full_attention":
        {"rope_type": "proportional", "partial_rotary_factor": 0.5, "rope_theta": 1e6}}})");
  add_gemma_norms();
  model_.add_to_layer("layer_scalar", {1});
  model_.remove_from_layer("self_attn.v_proj");
  patch_tokenizer(R"({"normalizer": {"type": "Replace", "pattern": {"String": " "}, "content": "▁"},
      "pre_tokenizer": {"type": "Split", "pattern": {"String": " "}, "behavior": "MergedWithPrevious"},
      "model": {"byte_fallback": true}, "added_tokens": [{"id": 4, "content": "<|channel>", "special": true}]})");
  add_byte_tokens();
  const Gguf file = run();
  EXPECT_THAT(file.find("rope_freqs.weight")->decoded(), ElementsAre(1, 1, 1e30F, 1e30F));
  EXPECT_EQ(file.find("blk.0.post_ffw_norm.weight")->decoded()[5], 5);
  EXPECT_EQ(file.metadata().integer("gemma4.attention.key_length"), 8);
  EXPECT_EQ(file.metadata().integer("gemma4.attention.key_length_swa"), 4);
  EXPECT_EQ(file.metadata().string("tokenizer.ggml.model"), "gemma4");
  EXPECT_EQ(file.metadata().integers("tokenizer.ggml.token_type")[4], 4);
}

TEST_F(Convert, StacksExpertsHoweverTheyAreStored) {
  configure(R"({"architectures": ["MixtralForCausalLM"], "intermediate_size": 3, "num_local_experts": 2,
                "num_experts_per_tok": 1})");
  model_.remove_from_layer("mlp.");
  model_.add_to_layer("block_sparse_moe.gate.weight", {2, 32});
  for (const std::string expert : {"block_sparse_moe.experts.0", "block_sparse_moe.experts.1"}) {
    model_.add_to_layer(expert + ".w1.weight", {3, 32});
    model_.add_to_layer(expert + ".w3.weight", {3, 32});
    model_.add_to_layer(expert + ".w2.weight", {32, 3});
  }
  model_.add("model.layers.0.block_sparse_moe.experts.1.w3.weight", {3, 32}).front() = -7;
  EXPECT_EQ(run().find("blk.0.ffn_up_exps.weight")->decoded()[96], -7);
  EXPECT_EQ(run().find("blk.0.ffn_gate_inp.weight")->format, &kF32);

  model_.remove_from_layer("block_sparse_moe.experts");
  model_.add_to_layer("mlp.experts.gate_up_proj", {2, 6, 32});
  model_.add_to_layer("mlp.experts.down_proj", {2, 32, 3});
  EXPECT_EQ(run().find("blk.0.ffn_gate_exps.weight")->decoded()[96], 6 * 32);
  EXPECT_EQ(run().find("blk.0.ffn_up_exps.weight")->decoded()[96], 9 * 32);
}

TEST_F(Convert, TransposesAndPartsGptOssExperts) {
  make_gpt_oss();
  model_.add_to_layer("mlp.experts.gate_up_proj", {2, 32, 64});
  model_.add_to_layer("mlp.experts.down_proj", {2, 32, 32});
  const Gguf file = run();
  EXPECT_EQ(file.find("blk.0.ffn_up_exps.weight")->decoded()[2 * 32 + 3], 3 * 64 + 5);
  EXPECT_EQ(file.find("blk.0.ffn_gate_exps.bias")->decoded()[32 + 2], 64 + 4);
  EXPECT_FALSE(file.metadata().boolean("gpt-oss.rope.scaling.yarn_truncate", true));
}

TEST_F(Convert, CarriesMxfp4Over) {
  make_gpt_oss();
  configure(R"({"quantization_config": {"quant_method": "mxfp4"}})");
  const std::string experts = "model.layers.0.mlp.experts.";
  for (const auto& [name, rows] : {std::pair{"gate_up_proj", 64}, {"down_proj", 32}}) {
    model_.add(experts + name + "_blocks", {2, rows, 1, 16});
    model_.add(experts + name + "_scales", {2, rows, 1});
    for (const char* part : {"_blocks", "_scales"}) model_.tensors[experts + name + part].is_bytes = true;
  }
  // The last row has the exponent 127 and the bytes 0xF0 to 0xFF. Each gives an E2M1 float, and then -6.
  const std::vector<float> weights = run("Q8_0").find("blk.0.ffn_up_exps.weight")->decoded();
  EXPECT_THAT(std::vector(weights.end() - 32, weights.end() - 26), ElementsAre(0, -6, 0.5, -6, 1, -6));
  EXPECT_THAT(std::vector(weights.end() - 6, weights.end()), ElementsAre(-3, -6, -4, -6, -6, -6));
  EXPECT_EQ(run().find("blk.0.ffn_down_exps.weight")->format, &kMXFP4);

  model_.tensors[experts + "down_proj_scales"].values.back() = 255;
  EXPECT_ERROR(run(), "down_proj_scales holds nan");
  model_.tensors["model.norm.weight"].is_bytes = true;
  EXPECT_ERROR(run(), "model.norm.weight is U8, but must hold floats");
}

TEST_F(Convert, DealsQwen35sValueHeadsOutToItsKeyHeads) {
  configure(R"({"architectures": ["Qwen3_5ForCausalLM"], "linear_num_key_heads": 2, "linear_num_value_heads": 6,
                "linear_key_head_dim": 1, "linear_value_head_dim": 2, "linear_conv_kernel_dim": 4})");
  model_.remove_from_layer("self_attn.");
  for (const auto& [name, rows] : {std::pair{"qkv", 16}, {"z", 12}, {"a", 6}, {"b", 6}})
    model_.add_to_layer(concat("linear_attn.in_proj_", name, ".weight"), {rows, 32});
  model_.add_to_layer("linear_attn.dt_bias", {6});
  model_.add_to_layer("linear_attn.A_log", {6});
  model_.add_to_layer("linear_attn.conv1d.weight", {16, 1, 4});
  model_.add_to_layer("linear_attn.norm.weight", {2});
  model_.add_to_layer("linear_attn.out_proj.weight", {32, 12});
  model_.add("mtp.norm.weight", {32});
  const Gguf file = run();
  EXPECT_THAT(file.find("blk.0.ssm_dt.bias")->decoded(), ElementsAre(0, 3, 1, 4, 2, 5));
  EXPECT_NEAR(file.find("blk.0.ssm_a")->decoded()[1], -20.0855, 1e-4);
  EXPECT_EQ(file.find("blk.0.ssm_conv1d.weight")->decoded()[6 * 4], 10 * 4);
  EXPECT_EQ(file.find("blk.0.ssm_out.weight")->decoded()[12 + 3], 12 + 7);
  EXPECT_THAT(file.find("blk.0.ssm_norm.weight")->decoded(), ElementsAre(0, 1));
  EXPECT_EQ(file.find("output_norm.weight")->decoded()[0], 1);

  configure(R"({"num_hidden_layers": 2, "layer_types": ["full_attention", "linear_attention"]})");
  EXPECT_ERROR(run(), "layer_types does not repeat evenly");
}

TEST_F(Convert, AdjustsLfm2sFeedForward) {
  configure(R"({"architectures": ["Lfm2ForCausalLM"], "block_ff_dim": 100, "block_multiple_of": 16,
                "full_attn_idxs": []})");
  model_.remove_from_layer("");
  model_.tensors.erase("model.norm.weight");
  model_.add("model.embedding_norm.weight", {32});
  for (const std::string name : {"operator", "ffn"}) model_.add_to_layer(name + "_norm.weight", {32});
  model_.add_to_layer("conv.in_proj.weight", {96, 32});
  model_.add_to_layer("conv.conv.weight", {32, 1, 3});
  model_.add_to_layer("conv.out_proj.weight", {32, 32});
  for (const std::string name : {"w1", "w3"}) model_.add_to_layer("feed_forward." + name + ".weight", {80, 32});
  model_.add_to_layer("feed_forward.w2.weight", {32, 80});
  const Gguf file = run();
  EXPECT_EQ(file.metadata().integer("lfm2.feed_forward_length"), 80);
  EXPECT_THAT(file.metadata().integers("lfm2.attention.head_count_kv"), ElementsAre(0));
  EXPECT_EQ(file.find("blk.0.shortconv.conv.weight")->format, &kF32);
}

TEST_F(Convert, NamesAnUnusableFolder) {
  const std::filesystem::path folder = source_.path() / "model";
  EXPECT_ERROR(convert(folder, output_.path() / "m.gguf", "F16"), folder.string() + " is not a folder");
  std::filesystem::create_symlink(folder, folder);
  EXPECT_ERROR(convert(folder, output_.path() / "m.gguf", "F16"), "cannot use " + folder.string());
}

TEST_F(Convert, AFailureLeavesNoFile) {
  EXPECT_ERROR(run("Q4_K_M"), "(supported: BF16, F16, Q4_0, Q8_0)");
  EXPECT_THROW(run("F16", [](std::string_view, int64_t, int64_t) { throw std::range_error("stop"); }),
               std::range_error);
  model_.add("model.embed_tokens.weight", {300, 32}).back() = 1e7;
  EXPECT_ERROR(run("F16"), "model.embed_tokens.weight holds 1e+07, which overflows F16");
  EXPECT_ERROR(run("Q8_0"), "overflows Q8_0");
  model_.add("model.norm.weight", {32}).back() = NAN;
  EXPECT_ERROR(run("BF16"), "model.norm.weight holds nan");
  model_.add("score.weight", {2});
  EXPECT_ERROR(run(), "unknown tensor score.weight");
  EXPECT_TRUE(std::filesystem::is_empty(output_.path()));
}

TEST_F(Convert, WritesAByteLevelVocabulary) {
  model_.other_files["tokenizer_config.json"] = R"({"eos_token": {"content": "<|end|>"}, "add_bos_token": true,
      "added_tokens_decoder": {"8": {"content": "<late>", "special": true}}})";
  model_.other_files["generation_config.json"] = R"({"bos_token_id": 4, "eos_token_id": [8, 5, 6, 3]})";
  const Metadata keys = run().metadata();
  const auto& tokens = keys.strings("tokenizer.ggml.tokens");
  ASSERT_EQ(tokens.size(), 300);
  EXPECT_THAT(std::vector(&tokens[3], &tokens[9]), ElementsAre("abb", "<s>", "<|end|>", "<think>", "[PAD7]", "<late>"));
  const auto& types = keys.integers("tokenizer.ggml.token_type");
  EXPECT_THAT(std::vector(&types[3], &types[9]), ElementsAre(1, 3, 3, 4, 5, 3));
  EXPECT_THAT(keys.strings("tokenizer.ggml.merges"), ElementsAre("a b", "ab b"));
  EXPECT_EQ(keys.string("tokenizer.ggml.pre"), "gpt-2");
  EXPECT_EQ(keys.integer("tokenizer.ggml.bos_token_id"), 4);
  EXPECT_EQ(keys.integer("tokenizer.ggml.eos_token_id"), 5);
  EXPECT_EQ(keys.integer("tokenizer.ggml.eot_token_id"), 8);
  EXPECT_EQ(keys.integer("tokenizer.ggml.eom_token_id"), 6);
  EXPECT_FALSE(keys.boolean("tokenizer.ggml.add_bos_token", true));
}

TEST_F(Convert, WritesASentencePieceVocabulary) {
  patch_tokenizer(
      R"({"pre_tokenizer": {"type": "Metaspace", "replacement": "▁", "split": false, "add_prefix_space": null},
      "model": {"byte_fallback": true, "unk_token": "<unk>", "vocab": {"<unk>": 7}},
      "post_processor": {"type": "TemplateProcessing", "single": [{"SpecialToken": {"id": "<s>"}}, {"Sequence": {}}],
                         "special_tokens": {"<s>": {"ids": [4]}}}})");
  EXPECT_ERROR(run(), "needs the token <0x00>");
  add_byte_tokens();
  const Metadata keys = run().metadata();
  EXPECT_EQ(keys.string("tokenizer.ggml.model"), "llama");
  EXPECT_GT(keys.reals("tokenizer.ggml.scores")[2], keys.reals("tokenizer.ggml.scores")[3]);
  EXPECT_EQ(keys.integers("tokenizer.ggml.token_type")[7], 2);
  EXPECT_EQ(keys.integers("tokenizer.ggml.token_type")[8], 6);
  EXPECT_EQ(keys.integer("tokenizer.ggml.bos_token_id"), 4);
  EXPECT_TRUE(keys.boolean("tokenizer.ggml.add_bos_token", false));
  EXPECT_TRUE(keys.boolean("tokenizer.ggml.add_space_prefix", false));
}

TEST_F(Convert, RefusesTokenizersThatItWouldChange) {
  const auto expect_refusal = [&](const char* patch, const char* message) {
    model_ = {};
    patch_tokenizer(patch);
    EXPECT_ERROR(run(), message);
  };
  expect_refusal(R"({"pre_tokenizer": {"add_prefix_space": true}})", "[ByteLevel(regex,prefix)] are not supported");
  expect_refusal(R"({"normalizer": {"type": "Lowercase"}})", "Lowercase");
  expect_refusal(R"({"model": {"type": "Unigram"}})", "only BPE");
  expect_refusal(R"({"model": {"ignore_merges": true}})", "ignore_merges");
  expect_refusal(R"({"model": {"merges": ["b a"]}})", "merges[0] needs the token ba");
  expect_refusal(R"({"model": {"vocab": {"c": 0}}})", "two tokens have the id 0");
  expect_refusal(R"({"added_tokens": [{"id": 4, "content": "x", "lstrip": true}]})", "lstrip");
  expect_refusal(R"({"post_processor": {"type": "BertProcessing"}})", "BertProcessing");
}

TEST_F(Convert, FindsTheChatTemplate) {
  model_.other_files["tokenizer_config.json"] = R"({"chat_template": "plain"})";
  EXPECT_EQ(run().metadata().string("tokenizer.chat_template"), "plain");
  model_.other_files["tokenizer_config.json"] =
      R"({"chat_template": [{"name": "tool_use", "template": "tools"}, {"name": "default", "template": "listed"}]})";
  EXPECT_EQ(run().metadata().string("tokenizer.chat_template"), "listed");
  EXPECT_EQ(run().metadata().string("tokenizer.chat_template.tool_use"), "tools");
  model_.other_files["chat_template.jinja"] = "file";
  EXPECT_EQ(run().metadata().string("tokenizer.chat_template"), "file");
}

}  // namespace
}  // namespace quern
