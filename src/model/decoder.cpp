#include "model/decoder.h"

#include <algorithm>

#include "base/error.h"

namespace quern {
namespace {

/// Some files end in layers that predict further tokens, which the forward pass leaves out.
int main_layers(const ModelFile& file) {
  const int all = file.size("block_count");
  const int64_t extra = file.integer("nextn_predict_layers", 0);
  if (extra < 0 || extra >= all) fail("the model sets aside ", extra, " of its ", all, " layers, which is impossible");
  return all - static_cast<int>(extra);
}

bool is_remembered(const Op& op) {
  return std::holds_alternative<CacheStore>(op) || std::holds_alternative<Convolution>(op) ||
         std::holds_alternative<DeltaRule>(op);
}

}  // namespace

Decoder::Decoder(const ModelFile& source, float embedding_scale)
    : file(source), layers(main_layers(source)), residual(buffer("residual", source.size("embedding_length"))) {
  add(Embed{&file.tensor("token_embd.weight", {residual.width, file.vocabulary_size()}), residual, embedding_scale});
}

Buffer Decoder::buffer(const std::string& role, int64_t width) {
  if (width > INT32_MAX) fail("the model's ", role, " would be ", width, " wide, which is impossible");
  const auto [entry, is_new] = buffers_.try_emplace({role, width});
  if (is_new) entry->second = program.add_buffer(static_cast<int>(width));
  return entry->second;
}

Linear Decoder::linear(const std::string& name, Buffer input, int64_t outputs) const {
  return {&file.tensor(name + ".weight", {input.width, outputs}), file.optional_floats(name + ".bias", {outputs})};
}

RmsNorm Decoder::norm(const std::string& name, int size) const {
  return norm(file.tensor(name + ".weight", {size}).decoded());
}

RmsNorm Decoder::norm(std::vector<float> weights) const {
  return {std::move(weights), static_cast<float>(file.real("attention.layer_norm_rms_epsilon"))};
}

Linear Decoder::part(const Linear& whole, int64_t first, int64_t outputs) {
  Tensor& rows = program.parts.emplace_back(*whole.weights);
  rows.data = rows.row(first);
  rows.shape = {rows.columns(), outputs};
  if (whole.bias.empty()) return {&rows};
  return {&rows, {whole.bias.begin() + first, whole.bias.begin() + first + outputs}};
}

Program Decoder::finish(const std::string& norm_name, float soft_cap) {
  // A row that wants no logits is needed only for what later rows remember of it.
  const auto after_last = std::find_if(program.ops.rbegin(), program.ops.rend(), is_remembered).base();
  for (int& end : program.layer_ends) end += end >= after_last - program.ops.begin() ? 1 : 0;
  program.ops.insert(after_last, KeepOutputRows{program.buffers});

  program.logits = buffer("logits", file.vocabulary_size());
  const Linear head =
      linear(file.has_tensor("output.weight") ? "output" : "token_embd", residual, program.logits.width);
  add(Matmul{
      residual, norm(norm_name, residual.width), {{.linear = head, .output = program.logits, .soft_cap = soft_cap}}});
  return std::move(program);
}

std::string Layer::name(std::string_view tensor) const { return concat("blk.", index, ".", tensor); }

void Layer::add_result(std::string_view tensor, Buffer input, const BlockNorms& norms) const {
  const Linear matrix = model.linear(name(tensor), input, model.residual.width);
  if (norms.after == nullptr) return model.add(Matmul{input, {}, {{matrix, model.residual, true}}});
  const Buffer result = model.buffer("result", model.residual.width);
  model.add(Matmul{input, {}, {{matrix, result}}});
  model.add(Normalize{result, norm(norms.after, result.width), model.residual, true});
}

}  // namespace quern
