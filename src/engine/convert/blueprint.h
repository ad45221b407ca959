#pragma once

#include <deque>

#include "engine/convert/checkpoint.h"
#include "engine/convert/piece.h"
#include "files/metadata.h"

namespace quern::conversion {

using Gather = std::function<std::vector<Piece>(Checkpoint&)>;

/// A tensor of the GGUF file, and where it comes from.
struct TensorMapping {
  std::string source;
  std::string target;
  Shape shape;
  Order outputs;
  Order inputs;
  float (*adjust)(float) = nullptr;  ///< applied to each weight
  bool stays_f32 = false;            ///< as vectors do anyway
  /// If set, this finds the weights, and `source`, the orders and `adjust` are unused.
  Gather gather;
};

/// What config.json says of the GGUF file.
struct Blueprint {
  static constexpr const char* kEmbedding = "model.embed_tokens.weight";
  static constexpr const char* kHead = "lm_head.weight";

  Metadata metadata;
  std::deque<TensorMapping> tensors;  ///< with the head, even if it is tied
  std::vector<std::string> unneeded;  ///< tensors that some checkpoints have
  std::vector<float> rope_divisors;   ///< of each frequency; empty if there are none
  int64_t vocabulary_size = 0;
  bool tied_head = false;
};

}  // namespace quern::conversion
