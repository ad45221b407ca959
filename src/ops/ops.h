#pragma once

// The operations that models are made of. Each works on every row of a batch, where a row is one token.

#include <optional>
#include <variant>
#include <vector>

#include "quant/tensor.h"

namespace quern {

/// A row of floats for each row of the batch.
struct Buffer {
  int id = -1;
  int width = 0;
};

/// y = x / sqrt(mean(x * x) + epsilon) * weights
struct RmsNorm {
  std::vector<float> weights;
  float epsilon;
};

/// y = weights * x + bias
struct Linear {
  const Tensor* weights;
  std::vector<float> bias;  ///< empty for none
};

/// Looks up each row's token.
struct Embed {
  const Tensor* table;
  Buffer output;
};

/// One or more products with the same input, which is normalized first if there is a norm. No output is the input.
struct Matmul {
  struct Product {
    Linear linear;
    Buffer output;
    bool accumulate = false;  ///< adds to the output instead of replacing it
  };

  Buffer input;
  std::optional<RmsNorm> norm;
  std::vector<Product> products;
};

/// output = silu(gate(x)) * up(x), where x is the input, normalized if there is a norm.
struct GatedMatmul {
  Buffer input;
  std::optional<RmsNorm> norm;
  Linear gate;
  Linear up;
  Buffer output;
};

/// How a position turns pairs of a head's values: pair i by the angle position * frequencies[i].
struct Rotation {
  enum class Pairing {
    kAdjacent,  ///< pair i is values 2i and 2i + 1
    kHalves,    ///< pair i is values i and i + frequencies.size()
  };

  Pairing pairing;
  std::vector<double> frequencies;  ///< values past the last pair stay as they are
  float magnitude = 1;              ///< scales the turned values
};

/// Rotary position embedding, in place. Each head is normalized first if its target has a norm.
struct Rope {
  struct Target {
    Buffer heads;
    std::optional<RmsNorm> norm;
  };

  std::vector<Target> targets;
  int head_size;
  int rotation;  ///< an index into Program::rotations
};

/// Writes each row's keys and values to the cache, as F16, at the row's position.
struct CacheStore {
  Buffer keys;
  Buffer values;
  int cache_layer;
};

/// Each row attends to its sequence's cached positions up to its own. Neighbouring query heads share a cached head.
struct Attention {
  Buffer queries;
  Buffer output;
  int cache_layer;
  float scale;
};

/// Drops the rows that want no logits. Later ops see only the others, and only `kept` still holds their values.
struct KeepOutputRows {
  Buffer kept;
};

using Op = std::variant<Embed, Matmul, GatedMatmul, Rope, CacheStore, Attention, KeepOutputRows>;

}  // namespace quern
