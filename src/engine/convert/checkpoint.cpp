#include "engine/convert/checkpoint.h"

#include <algorithm>

#include "base/error.h"

namespace quern::conversion {
namespace {

constexpr std::pair<std::string_view, std::string_view> kRenamings[] = {
    {"model.language_model.", "model."},
    {"language_model.model.", "model."},
    {"language_model.lm_head.", "lm_head."},
    {".block_sparse_moe.", ".mlp."},
};

/// What sees, hears, or predicts further tokens.
constexpr std::string_view kOtherParts[] = {
    "visual.",      "vision_tower.", "vision_embedder.", "embed_vision.", "multi_modal_projector.", "audio_tower.",
    "embed_audio.", "mtp."};

bool is_needed(std::string_view name) {
  if (name.starts_with("model.")) name.remove_prefix(name.find('.') + 1);
  // Old checkpoints store RoPE's frequencies, which follow from the configuration.
  return !name.ends_with(".rotary_emb.inv_freq") &&
         std::ranges::none_of(kOtherParts, [&](std::string_view part) { return name.starts_with(part); });
}

std::string plain_name(std::string name) {
  for (const auto& [from, to] : kRenamings) {
    if (const size_t at = name.find(from); at != std::string::npos) name.replace(at, from.size(), to);
  }
  return name;
}

Shape squeezed(Shape shape) {
  std::erase(shape, 1);
  return shape;
}

/// In the order of safetensors.
std::string shape_text(const Shape& shape) { return join(Shape(shape.rbegin(), shape.rend()), " x "); }

}  // namespace

Checkpoint::Checkpoint(const Safetensors& weights) {
  for (const auto& [name, tensor] : weights.tensors()) {
    if (is_needed(name) && !tensors_.emplace(plain_name(name), &tensor).second)
      fail("the weights have the tensor ", plain_name(name), " under two names");
  }
}

const Tensor* Checkpoint::find(const std::string& name) const {
  const auto found = tensors_.find(name);
  return found == tensors_.end() ? nullptr : found->second;
}

const Tensor& Checkpoint::take(const std::string& name, const Shape& shape, bool as_bytes) {
  const Tensor* tensor = find(name);
  if (tensor == nullptr) fail("the weights lack the tensor ", name);
  if ((tensor->format == &Safetensors::kBytes) != as_bytes)
    fail("tensor ", tensor->name, " is ", tensor->format->name, ", but must hold ", as_bytes ? "bytes" : "floats");
  if (squeezed(tensor->shape) != squeezed(shape)) {
    fail("tensor ", tensor->name, " has the shape ", shape_text(tensor->shape), ", but config.json implies ",
         shape_text(shape));
  }
  used_.insert(name);
  return *tensor;
}

void Checkpoint::expect_all_used() const {
  for (const auto& [name, tensor] : tensors_) {
    if (!used_.contains(name)) fail("the weights have the unknown tensor ", tensor->name);
  }
}

}  // namespace quern::conversion
