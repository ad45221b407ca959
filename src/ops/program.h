#pragma once

#include <deque>
#include <vector>

#include "ops/backend.h"
#include "ops/ops.h"

namespace quern {

/// The keys and values that one attention layer keeps for each position.
struct CacheLayer {
  int heads;
  int head_size;
  int window = 0;  ///< if not 0, a row sees only this many positions, its own among them

  int64_t token_bytes(CacheFormats formats) const;
};

/// Matrices whose rows are used in step, such as a gate and what it gates.
struct MatrixGroup {
  std::vector<const Tensor*> matrices;
  bool is_expert;  ///< whether only some tokens use it
};

/// A model's forward pass, from tokens to logits. It points to weights that it does not own.
struct Program {
  std::vector<Op> ops;  ///< with one KeepOutputRows among them
  std::vector<int>
      layer_ends;  ///< of each layer's ops. The first has the embedding, and the output head follows the last.
  std::vector<Buffer> buffers;
  std::vector<CacheLayer> cache_layers;
  std::vector<Rotation> rotations;
  Buffer logits;
  std::deque<Tensor> parts;  ///< of the file's tensors, such as one expert's rows, for ops to point to

  Buffer add_buffer(int width);

  int layer_of(int op) const;

  /// Where KeepOutputRows stands.
  int first_output_op() const;

  bool has_experts() const;

  /// The widest of any layer, or 0.
  int window() const;

  /// The bytes of a page in one of the two pools.
  int64_t page_bytes(bool windowed, CacheFormats formats) const;

  /// The bytes of a sequence's recurrent state.
  int64_t slot_bytes() const;

  /// Every matrix that an op multiplies by, once each, in the order of first use.
  std::vector<MatrixGroup> matrix_groups() const;
};

/// Those that an op multiplies by. Of experts, only the first one's.
std::vector<const Tensor*> matrices_of(const Op& op);

/// The kind of op, with the types and shapes of its matrices.
std::string describe(const Op& op);

}  // namespace quern
