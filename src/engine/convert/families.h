#pragma once

#include <string>
#include <vector>

#include "files/json.h"
#include "files/metadata.h"

namespace quern {

/// A tensor that the model must have, and what becomes of it.
struct TensorMapping {
  std::string source;
  std::string target;
  std::vector<int64_t> shape;  ///< in GGUF's order
  /// If not 0, the two halves of each head of this many outputs are interleaved, for a RoPE that turns neighbours.
  int64_t interleaved_head = 0;
};

/// What config.json says of the GGUF file.
struct Blueprint {
  static constexpr const char* kEmbedding = "model.embed_tokens.weight";
  static constexpr const char* kHead = "lm_head.weight";

  Metadata metadata;
  std::vector<TensorMapping> tensors;  ///< with the head, even if it is tied
  std::vector<float> rope_divisors;    ///< of each frequency; empty if there are none
  int64_t vocabulary_size = 0;
  bool tied_head = false;
};

/// Fails for an unknown family, and for any setting that changes results and that the file would not hold.
Blueprint read_blueprint(const Json& config);

}  // namespace quern
