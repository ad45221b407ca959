#pragma once

#include <map>

#include "files/gguf_writer.h"
#include "support/random_tensors.h"

namespace quern {

/// A two-layer llama with random weights and a ChatML template, for a test to alter and save. Its vocabulary has a
/// token for each printable ASCII character and the line break, "ab", and two control tokens.
struct TinyModel {
  static constexpr int kWidth = 64;
  static constexpr int kHidden = 96;
  static constexpr int kVocabulary = 99;
  static constexpr int32_t kAb = 96;
  static constexpr int32_t kStart = 97;
  static constexpr int32_t kEnd = 98;

  static constexpr int32_t token(char character) { return character == '\n' ? 95 : character - ' '; }

  TinyModel() {
    metadata.set("general.architecture", MetadataValue::string("llama"));
    for (const auto& [key, value] : {std::pair("block_count", 2),
                                     {"context_length", 1024},
                                     {"embedding_length", kWidth},
                                     {"feed_forward_length", kHidden},
                                     {"attention.head_count", 4},
                                     {"attention.head_count_kv", 2}}) {
      metadata.set(std::string("llama.") + key, MetadataValue::u32(value));
    }
    metadata.set("llama.attention.layer_norm_rms_epsilon", MetadataValue::f32(1e-5));
    add_vocabulary();

    const Tensor& ones = random.of(std::vector<float>(kWidth, 1), {kWidth});
    tensors["token_embd.weight"] = random.matrix(kQ8_0, kWidth, kVocabulary);
    tensors["output_norm.weight"] = ones;
    tensors["output.weight"] = random.matrix(kF16, kWidth, kVocabulary, 0.5);
    for (const std::string layer : {"blk.0.", "blk.1."}) {
      tensors[layer + "attn_norm.weight"] = tensors[layer + "ffn_norm.weight"] = ones;
      for (const auto& [name, columns, rows] : {std::tuple("attn_q", kWidth, kWidth),
                                                {"attn_k", kWidth, kWidth / 2},
                                                {"attn_v", kWidth, kWidth / 2},
                                                {"attn_output", kWidth, kWidth},
                                                {"ffn_gate", kWidth, kHidden},
                                                {"ffn_up", kWidth, kHidden},
                                                {"ffn_down", kHidden, kWidth}}) {
        tensors[layer + name + ".weight"] = random.matrix(kQ4_0, columns, rows, 0.5);
      }
    }
  }

  /// Makes each token certain to be followed by the one that `next` gives for it, or else by kEnd.
  void script(const std::map<int32_t, int32_t>& next) {
    std::vector<float> embeddings(kVocabulary * kWidth);
    std::vector<float> head(kVocabulary * kWidth);
    for (int token = 0; token < kVocabulary; ++token) {
      const auto found = next.find(token);
      const auto dimension = std::distance(next.begin(), found);
      embeddings[token * kWidth + dimension] = 1e4;  // drowns out the layers
      head[(found == next.end() ? kEnd : found->second) * kWidth + dimension] = 10;
    }
    tensors["token_embd.weight"] = random.of(embeddings, {kWidth, kVocabulary});
    tensors["output.weight"] = random.of(head, {kWidth, kVocabulary});
  }

  std::filesystem::path save(const std::filesystem::path& path) const {
    std::vector<Tensor> named;
    for (const auto& [name, tensor] : tensors) named.emplace_back(tensor).name = name;
    GgufWriter writer(path, metadata, named);
    for (const Tensor& tensor : named) writer.append({tensor.data, static_cast<size_t>(tensor.bytes())});
    writer.commit();
    return path;
  }

  RandomTensors random;
  Metadata metadata;
  std::map<std::string, Tensor> tensors;

 private:
  void add_vocabulary() {
    MetadataValue::Strings texts{"Ġ"};
    for (char character = '!'; character <= '~'; ++character) texts.emplace_back(1, character);
    texts.insert(texts.end(), {"Ċ", "ab", "<|im_start|>", "<|im_end|>"});
    MetadataValue::Integers types(kVocabulary, 1);
    types[kStart] = types[kEnd] = 3;
    metadata.set("tokenizer.ggml.model", MetadataValue::string("gpt2"));
    metadata.set("tokenizer.ggml.pre", MetadataValue::string("gpt-2"));
    metadata.set("tokenizer.ggml.tokens", MetadataValue::array(texts));
    metadata.set("tokenizer.ggml.token_type", MetadataValue::array(types));
    metadata.set("tokenizer.ggml.merges", MetadataValue::array(MetadataValue::Strings{"a b"}));
    metadata.set("tokenizer.ggml.bos_token_id", MetadataValue::u32(kStart));
    metadata.set("tokenizer.ggml.eos_token_id", MetadataValue::u32(kEnd));
    metadata.set("tokenizer.chat_template",
                 MetadataValue::string("{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% "
                                       "endfor %}<|im_start|>assistant\n\n"));
  }
};

}  // namespace quern
