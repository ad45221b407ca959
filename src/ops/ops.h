#pragma once

// The operations that models are made of. Each works on every row of a batch, where a row is one token.

#include <optional>
#include <variant>
#include <vector>

#include "ops/activation.h"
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

/// Looks up each row's token, and takes as many columns as the output has.
struct Embed {
  const Tensor* table;
  Buffer output;
  float scale = 1;
  int first_column = 0;  ///< it and the output's width are whole blocks of the table's format
};

/// output = (norm(input) + (accumulate ? output : 0)) * scale. A norm that is narrower than the input applies to each
/// run of its width. The output may be the input.
struct Normalize {
  Buffer input;
  std::optional<RmsNorm> norm;
  Buffer output;
  bool accumulate = false;
  float scale = 1;
};

/// values = activation(gates, values). A single gate applies to all of its row's values.
struct Gate {
  Buffer gates;
  Activation activation;
  Buffer values;
};

/// Deals out runs of the input to two outputs in turn.
struct Deinterleave {
  Buffer input;
  int run;
  Buffer first;
  Buffer second;
};

/// One or more products with the same input, which is normalized first if there is a norm. No output is the input.
struct Matmul {
  struct Product {
    Linear linear;
    Buffer output;
    bool accumulate = false;  ///< adds to the output instead of replacing it
    float soft_cap = 0;       ///< if not 0, a result y becomes soft_cap * tanh(y / soft_cap)
  };

  Buffer input;
  std::optional<RmsNorm> norm;
  std::vector<Product> products;
};

/// output = activation(gate(x), up(x)), where x is the input, normalized if there is a norm.
struct GatedMatmul {
  Buffer input;
  std::optional<RmsNorm> norm;
  Linear gate;
  Linear up;
  Buffer output;
  Activation activation = Activation::kSilu;
};

/// Sends each row through the `used` experts with its highest scores, the first of equals winning, and sums the
/// results, weighted by the softmax of those scores. All experts have the same shapes. The output may be the input.
struct Experts {
  /// y = scale * down(activation(gate(x), up(x)))
  struct Expert {
    Linear gate;
    Linear up;
    Linear down;
    float scale = 1;
  };

  Buffer input;
  std::optional<RmsNorm> norm;
  Buffer scores;
  int used;
  std::vector<Expert> experts;
  Activation activation;
  Buffer output;
  bool accumulate = false;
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

/// Writes each row's keys and values to the cache, at the row's position.
struct CacheStore {
  Buffer keys;
  Buffer values;
  int cache_layer;
};

/// Each row attends to its sequence's cached positions up to its own, within the cache layer's window. Neighbouring
/// query heads share a cached head.
struct Attention {
  Buffer queries;
  Buffer output;
  int cache_layer;
  float scale;
  float soft_cap = 0;        ///< on the scaled scores, as in Matmul
  std::vector<float> sinks;  ///< none, or for each head the score of one more key, whose value is 0
};

/// In place, each channel becomes a weighted sum of its latest values in the sequence, which are state.
struct Convolution {
  Buffer channels;
  std::vector<float> weights;  ///< [tap][channel], the row's own tap last
  std::vector<float> bias;     ///< empty for none
  bool applies_silu;

  int taps() const { return static_cast<int>(weights.size()) / channels.width; }
};

/// The gated delta rule (arXiv:2412.06464). Each value head has a matrix S as state, and for each row in turn:
///
///   S = decay * S;  S += k * beta * (v - k'S);  output = q'S / sqrt(key_size)
///
/// Value head h takes the q and k of key head h % key_heads, each scaled to a length of 1.
struct DeltaRule {
  static constexpr float kLengthEpsilon = 1e-6F;  ///< added to a squared length

  Buffer input;   ///< all queries, all keys, and all values
  Buffer betas;   ///< beta = sigmoid(this), for each value head
  Buffer decays;  ///< decay = exp(decay_rate * softplus(this)), for each value head
  std::vector<float> decay_rates;
  int key_heads;
  int key_size;
  Buffer output;

  int value_heads() const { return betas.width; }
  int value_size() const { return output.width / value_heads(); }
};

/// Drops the rows that want no logits. Later ops see only the others, and may not write to the cache or to state.
struct KeepOutputRows {
  std::vector<Buffer> kept;  ///< the buffers that still hold their values afterwards
};

using Op = std::variant<Embed, Normalize, Gate, Deinterleave, Matmul, GatedMatmul, Experts, Rope, CacheStore, Attention,
                        Convolution, DeltaRule, KeepOutputRows>;

}  // namespace quern
