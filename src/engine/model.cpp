#include <algorithm>
#include <map>

#include "base/error.h"
#include "engine/model_parts.h"
#include "model/families.h"

namespace quern {
namespace {

Sampling recommended_sampling(const Metadata& metadata) {
  Sampling sampling;
  sampling.repeat_last_n = metadata.integer("general.sampling.penalty_last_n", sampling.repeat_last_n);
  sampling.repeat_penalty = metadata.real("general.sampling.penalty_repeat", sampling.repeat_penalty);
  sampling.top_k = metadata.integer("general.sampling.top_k", sampling.top_k);
  sampling.top_p = metadata.real("general.sampling.top_p", sampling.top_p);
  sampling.min_p = metadata.real("general.sampling.min_p", sampling.min_p);
  sampling.temperature = metadata.real("general.sampling.temp", sampling.temperature);
  return sampling;
}

std::string_view main_weight_type(const Gguf& file) {
  std::map<std::string_view, int64_t> weights_by_type;
  for (const Tensor& tensor : file.tensors()) {
    if (tensor.name.starts_with("blk.")) weights_by_type[tensor.format->name] += tensor.rows() * tensor.columns();
  }
  return std::ranges::max_element(weights_by_type, {}, [](const auto& entry) { return entry.second; })->first;
}

ModelInfo describe(const Gguf& file, const std::filesystem::path& path) {
  const ModelFile model(file);
  ModelInfo info{
      .name = file.metadata().string("general.name", path.stem().string()),
      .family = model.family(),
      .weight_type = std::string(main_weight_type(file)),
      .trained_context = model.size("context_length"),
      .vocabulary_size = model.vocabulary_size(),
      .has_chat_template = file.metadata().contains("tokenizer.chat_template"),
      .sampling = recommended_sampling(file.metadata()),
  };
  for (const Tensor& tensor : file.tensors()) {
    info.parameters += tensor.rows() * tensor.columns();
    info.weight_bytes += tensor.bytes();
  }
  return info;
}

}  // namespace

Model::Parts::Parts(const std::filesystem::path& path)
    : file(path), program(build_program(ModelFile(file))), tokenizer(file.metadata()), info(describe(file, path)) {}

Model::Model(const std::filesystem::path& path) : parts_(std::make_shared<Parts>(path)) {}

const ModelInfo& Model::info() const { return parts_->info; }

Vocabulary Model::vocabulary() const { return Vocabulary({parts_, &parts_->tokenizer}); }

void expect_known_tokens(const Model& model, std::span<const Token> tokens) {
  for (const Token token : tokens) {
    if (token < 0 || token >= model.info().vocabulary_size) fail("token ", token, " is not in the model's vocabulary");
  }
}

}  // namespace quern
