#include "ops/program.h"

#include <set>

namespace quern {

Buffer Program::add_buffer(int width) { return buffers.emplace_back(Buffer{static_cast<int>(buffers.size()), width}); }

int64_t Program::cache_bytes_per_token() const {
  int64_t values = 0;
  for (const CacheLayer& layer : cache_layers) values += int64_t{2} * layer.heads * layer.head_size;
  return values * kF16.block_bytes;
}

std::vector<const Tensor*> Program::matrices() const {
  std::vector<const Tensor*> ordered;
  std::set<const Tensor*> seen;
  const auto add = [&](const Linear& linear) {
    if (seen.insert(linear.weights).second) ordered.push_back(linear.weights);
  };
  for (const Op& op : ops) {
    if (const auto* matmul = std::get_if<Matmul>(&op)) {
      for (const Matmul::Product& product : matmul->products) add(product.linear);
    } else if (const auto* gated = std::get_if<GatedMatmul>(&op)) {
      add(gated->gate);
      add(gated->up);
    }
  }
  return ordered;
}

}  // namespace quern
