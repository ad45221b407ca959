#pragma once

#include <map>
#include <nlohmann/json.hpp>
#include <numeric>
#include <string>
#include <vector>

namespace quern {

/// The files of a tiny Llama as transformers saves them, for a test to alter. Each weight is its index in its tensor.
struct HuggingFaceModel {
  using json = nlohmann::json;

  struct Weights {
    std::vector<int64_t> shape;
    std::vector<float> values;
    bool is_bytes = false;
  };

  json config = json::parse(R"({"architectures": ["LlamaForCausalLM"], "num_hidden_layers": 1, "hidden_size": 32,
      "intermediate_size": 40, "num_attention_heads": 4, "num_key_value_heads": 2, "vocab_size": 300,
      "max_position_embeddings": 8192, "tie_word_embeddings": true})");
  json tokenizer = json::parse(R"({"pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": false},
      "model": {"type": "BPE", "vocab": {"a": 0, "b": 1, "ab": 2, "abb": 3}, "merges": ["a b", ["ab", "b"]]},
      "added_tokens": [{"id": 4, "content": "<s>", "special": true}, {"id": 5, "content": "<|end|>"},
                       {"id": 6, "content": "<think>"}]})");
  std::map<std::string, Weights> tensors;
  std::map<std::string, std::string> other_files;

  HuggingFaceModel() {
    add("model.embed_tokens.weight", {300, 32});
    add("model.norm.weight", {32});
    for (const std::string norm : {"input", "post_attention"}) add_to_layer(norm + "_layernorm.weight", {32});
    for (const std::string name : {"q", "o"}) add_to_layer("self_attn." + name + "_proj.weight", {32, 32});
    for (const std::string name : {"k", "v"}) add_to_layer("self_attn." + name + "_proj.weight", {16, 32});
    for (const std::string name : {"gate", "up"}) add_to_layer("mlp." + name + "_proj.weight", {40, 32});
    add_to_layer("mlp.down_proj.weight", {32, 40});
  }

  std::vector<float>& add(const std::string& name, const std::vector<int64_t>& shape) {
    std::vector<float> values(std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies()));
    std::iota(values.begin(), values.end(), 0);
    return (tensors[name] = {shape, values}).values;
  }

  void add_to_layer(const std::string& name, const std::vector<int64_t>& shape) {
    add("model.layers.0." + name, shape);
  }

  void remove_from_layer(const std::string& prefix) {
    std::erase_if(tensors, [&](const auto& tensor) { return tensor.first.starts_with("model.layers.0." + prefix); });
  }

  std::map<std::string, std::string> files() const {
    json header;
    std::string data;
    for (const auto& [name, weights] : tensors) {
      const size_t begin = data.size();
      if (weights.is_bytes) {
        for (const float value : weights.values) data += static_cast<char>(static_cast<int>(value));
      } else {
        data.append(reinterpret_cast<const char*>(weights.values.data()), weights.values.size() * sizeof(float));
      }
      header[name] = {
          {"dtype", weights.is_bytes ? "U8" : "F32"}, {"shape", weights.shape}, {"data_offsets", {begin, data.size()}}};
    }
    const uint64_t size = header.dump().size();
    std::map<std::string, std::string> files = other_files;
    files["model.safetensors"] = std::string(reinterpret_cast<const char*>(&size), sizeof size) + header.dump() + data;
    files["config.json"] = config.dump();
    files["tokenizer.json"] = tokenizer.dump();
    return files;
  }
};

}  // namespace quern
