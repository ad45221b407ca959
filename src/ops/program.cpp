#include "ops/program.h"

#include <algorithm>
#include <set>

#include "base/arithmetic.h"
#include "base/error.h"

namespace quern {

int64_t CacheLayer::token_bytes(CacheFormats formats) const {
  const auto bytes = [&](const Format* format) { return format->bytes(round_up(head_size, format->block_weights)); };
  return heads * (bytes(formats.keys) + bytes(formats.values));
}

Buffer Program::add_buffer(int width) { return buffers.emplace_back(Buffer{static_cast<int>(buffers.size()), width}); }

int Program::layer_of(int op) const {
  return static_cast<int>(std::ranges::upper_bound(layer_ends, op) - layer_ends.begin());
}

int Program::first_output_op() const {
  const auto keeps_rows = [](const Op& op) { return std::holds_alternative<KeepOutputRows>(op); };
  return static_cast<int>(std::ranges::find_if(ops, keeps_rows) - ops.begin());
}

bool Program::has_experts() const {
  return std::ranges::any_of(ops, [](const Op& op) { return std::holds_alternative<Experts>(op); });
}

int Program::window() const {
  int widest = 0;
  for (const CacheLayer& layer : cache_layers) widest = std::max(widest, layer.window);
  return widest;
}

int64_t Program::page_bytes(bool windowed, CacheFormats formats) const {
  int64_t bytes = 0;
  for (const CacheLayer& layer : cache_layers) {
    if ((layer.window > 0) == windowed) bytes += layer.token_bytes(formats);
  }
  return kPageTokens * bytes;
}

int64_t Program::slot_bytes() const {
  int64_t floats = 0;
  for (const Op& op : ops) {
    if (const auto* convolution = std::get_if<Convolution>(&op)) floats += std::ssize(convolution->weights);
    if (const auto* rule = std::get_if<DeltaRule>(&op)) floats += int64_t{rule->key_size} * rule->output.width;
  }
  return kF32.bytes(floats);
}

std::vector<MatrixGroup> Program::matrix_groups() const {
  std::vector<MatrixGroup> groups;
  std::set<const Tensor*> seen;
  const auto add = [&](std::vector<const Tensor*> group, bool is_expert = false) {
    std::erase_if(group, [&](const Tensor* matrix) { return !seen.insert(matrix).second; });
    if (!group.empty()) groups.push_back({std::move(group), is_expert});
  };
  for (const Op& op : ops) {
    if (const auto* matmul = std::get_if<Matmul>(&op)) {
      for (const Matmul::Product& product : matmul->products) add({product.linear.weights});
    } else if (const auto* gated = std::get_if<GatedMatmul>(&op)) {
      add({gated->gate.weights, gated->up.weights});
    } else if (const auto* experts = std::get_if<Experts>(&op)) {
      for (const Experts::Expert& expert : experts->experts) add({expert.gate.weights, expert.up.weights}, true);
      for (const Experts::Expert& expert : experts->experts) add({expert.down.weights}, true);
    }
  }
  return groups;
}

std::vector<const Tensor*> matrices_of(const Op& op) {
  std::vector<const Tensor*> matrices;
  if (const auto* matmul = std::get_if<Matmul>(&op)) {
    for (const Matmul::Product& product : matmul->products) matrices.push_back(product.linear.weights);
  } else if (const auto* gated = std::get_if<GatedMatmul>(&op)) {
    matrices = {gated->gate.weights, gated->up.weights};
  } else if (const auto* experts = std::get_if<Experts>(&op)) {
    const Experts::Expert& expert = experts->experts.front();
    matrices = {expert.gate.weights, expert.up.weights, expert.down.weights};
  }
  return matrices;
}

std::string describe(const Op& op) {
  constexpr std::array<std::string_view, std::variant_size_v<Op>> kNames{
      "embed", "normalize",   "gate",      "deinterleave", "matmul",     "gated matmul",    "experts",
      "rope",  "cache store", "attention", "convolution",  "delta rule", "keep output rows"};
  const std::vector<const Tensor*> matrices = matrices_of(op);
  std::string text(kNames[op.index()]);
  int64_t outputs = 0;
  std::set<const Format*> named;
  for (const Tensor* matrix : matrices) {
    if (named.insert(matrix->format).second) text += concat(named.size() == 1 ? " " : "+", matrix->format->name);
    if (!std::holds_alternative<Experts>(op) || outputs == 0) outputs += matrix->rows();
  }
  return matrices.empty() ? text : concat(text, " ", matrices.front()->columns(), "x", outputs);
}

}  // namespace quern
