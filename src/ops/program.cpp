#include "ops/program.h"

#include <set>

namespace quern {

Buffer Program::add_buffer(int width) { return buffers.emplace_back(Buffer{static_cast<int>(buffers.size()), width}); }

int64_t Program::cache_bytes_per_token() const {
  int64_t values = 0;
  for (const CacheLayer& layer : cache_layers) values += int64_t{2} * layer.heads * layer.head_size;
  return values * kF16.block_bytes;
}

std::vector<std::vector<const Tensor*>> Program::matrix_groups() const {
  std::vector<std::vector<const Tensor*>> groups;
  std::set<const Tensor*> seen;
  const auto add = [&](std::vector<const Tensor*> group) {
    std::erase_if(group, [&](const Tensor* matrix) { return !seen.insert(matrix).second; });
    if (!group.empty()) groups.push_back(std::move(group));
  };
  for (const Op& op : ops) {
    if (const auto* matmul = std::get_if<Matmul>(&op)) {
      for (const Matmul::Product& product : matmul->products) add({product.linear.weights});
    } else if (const auto* gated = std::get_if<GatedMatmul>(&op)) {
      add({gated->gate.weights, gated->up.weights});
    }
  }
  return groups;
}

}  // namespace quern
