#pragma once

#include <vector>

#include "ops/ops.h"

namespace quern {

/// The keys and values that one attention layer keeps for each position.
struct CacheLayer {
  int heads;
  int head_size;
};

/// A model's forward pass, from tokens to logits. It points to tensors that it does not own.
struct Program {
  std::vector<Op> ops;  ///< with one KeepOutputRows among them
  std::vector<Buffer> buffers;
  std::vector<CacheLayer> cache_layers;
  std::vector<Rotation> rotations;
  Buffer logits;

  Buffer add_buffer(int width);

  int64_t cache_bytes_per_token() const;

  /// Every matrix that an op multiplies by, once each, in the order of first use. Those whose rows are used in step,
  /// such as a gate and what it gates, form one group.
  std::vector<std::vector<const Tensor*>> matrix_groups() const;
};

}  // namespace quern
