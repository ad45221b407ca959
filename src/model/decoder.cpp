#include "model/decoder.h"

#include <cmath>

#include "base/error.h"
#include "model/rotation.h"

namespace quern {
namespace {

constexpr int kMaxHeads = 1024;
constexpr int kMaxHeadSize = 1024;

std::string in_layer(int layer, const char* name) { return concat("blk.", layer, ".", name); }

}  // namespace

Decoder::Decoder(const ModelFile& file)
    : file_(file), layers_(file.size("block_count")), residual_(buffer("residual", file.size("embedding_length"))) {
  program_.ops.emplace_back(
      Embed{&file.tensor("token_embd.weight", {residual_.width, file.vocabulary_size()}), residual_});
}

AttentionBlock Decoder::read_attention(Rotation::Pairing pairing) {
  const int heads = file_.size("attention.head_count");
  const int cached_heads = file_.size("attention.head_count_kv", heads);
  const int head_size = file_.size("attention.key_length", residual_.width / heads);
  if (heads > kMaxHeads || head_size > kMaxHeadSize) {
    fail("the model has ", heads, " heads of ", head_size, ", and the limit is ", kMaxHeads, " of ", kMaxHeadSize);
  }
  if (heads % cached_heads != 0)
    fail("the model's ", heads, " heads cannot share its ", cached_heads, " key heads evenly");
  if (file_.size("attention.value_length", head_size) != head_size)
    fail("keys and values of different sizes are not supported");
  program_.rotations.push_back(read_rotation(file_, head_size, pairing));
  return {heads, cached_heads, head_size, static_cast<int>(program_.rotations.size()) - 1};
}

void Decoder::add_attention(int layer, const AttentionBlock& block) {
  const Buffer queries = buffer("queries", block.heads * block.head_size);
  const Buffer keys = buffer("keys", block.cached_heads * block.head_size);
  const Buffer values = buffer("values", keys.width);
  const Buffer mixed = buffer("mixed", queries.width);
  const auto cache_layer = static_cast<int>(program_.cache_layers.size());
  program_.cache_layers.push_back({block.cached_heads, block.head_size});

  const RmsNorm input_norm = norm(in_layer(layer, "attn_norm"), residual_.width);
  const auto project = [&](const char* name, Buffer output) {
    return product(in_layer(layer, name), residual_, output);
  };
  const auto turn = [&](Buffer heads, const char* norm_name) {
    return Rope::Target{heads, block.normalizes_heads ? std::optional(norm(in_layer(layer, norm_name), block.head_size))
                                                      : std::nullopt};
  };
  const Matmul query_products{residual_, input_norm, {project("attn_q", queries)}};
  const Rope query_rope{{turn(queries, "attn_q_norm")}, block.head_size, block.rotation};
  Matmul products{residual_, input_norm, {project("attn_k", keys), project("attn_v", values)}};
  Rope rope{{turn(keys, "attn_k_norm")}, block.head_size, block.rotation};
  const CacheStore store{keys, values, cache_layer};

  std::vector<Op>& ops = program_.ops;
  if (layer + 1 < layers_) {
    products.products.push_back(query_products.products.front());
    rope.targets.push_back(query_rope.targets.front());
    ops.insert(ops.end(), {products, rope, store});
  } else {
    // A row that wants no logits owes the last layer only its keys and values.
    ops.insert(ops.end(), {products, rope, store, KeepOutputRows{residual_}, query_products, query_rope});
  }
  ops.emplace_back(Attention{queries, mixed, cache_layer, 1 / std::sqrt(static_cast<float>(block.head_size))});
  ops.emplace_back(Matmul{mixed, std::nullopt, {product(in_layer(layer, "attn_output"), mixed, residual_)}});
}

void Decoder::add_feed_forward(int layer) {
  if (file_.integer("expert_count", 0) > 0) fail(file_.family(), " models with experts are not supported");
  const Buffer hidden = buffer("hidden", file_.size("feed_forward_length"));
  program_.ops.emplace_back(GatedMatmul{
      .input = residual_,
      .norm = norm(in_layer(layer, "ffn_norm"), residual_.width),
      .gate = linear(in_layer(layer, "ffn_gate"), residual_, hidden),
      .up = linear(in_layer(layer, "ffn_up"), residual_, hidden),
      .output = hidden,
  });
  program_.ops.emplace_back(Matmul{hidden, std::nullopt, {product(in_layer(layer, "ffn_down"), hidden, residual_)}});
}

Program Decoder::finish() {
  program_.logits = buffer("logits", file_.vocabulary_size());
  const char* head = file_.has_tensor("output.weight") ? "output" : "token_embd";
  program_.ops.emplace_back(
      Matmul{residual_, norm("output_norm", residual_.width), {product(head, residual_, program_.logits)}});
  return std::move(program_);
}

Buffer Decoder::buffer(const std::string& role, int64_t width) {
  const auto [entry, is_new] = buffers_.try_emplace({role, width});
  if (is_new) entry->second = program_.add_buffer(static_cast<int>(width));
  return entry->second;
}

Linear Decoder::linear(const std::string& name, Buffer input, Buffer output) const {
  return {&file_.tensor(name + ".weight", {input.width, output.width}),
          file_.optional_vector(name + ".bias", output.width)};
}

Matmul::Product Decoder::product(const std::string& name, Buffer input, Buffer output) const {
  return {.linear = linear(name, input, output), .output = output, .accumulate = output.id == residual_.id};
}

RmsNorm Decoder::norm(const std::string& name, int size) const {
  return {file_.tensor(name + ".weight", {size}).decoded(),
          static_cast<float>(file_.real("attention.layer_norm_rms_epsilon"))};
}

}  // namespace quern
