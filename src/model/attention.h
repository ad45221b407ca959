#pragma once

#include "model/decoder.h"
#include "model/rotation.h"

namespace quern {

struct AttentionBlock {
  int heads;
  int head_size;
  int rotation;
  float scale;
  BlockNorms norms{"attn_norm"};
  int window = 0;
  float soft_cap = 0;
  bool normalizes_heads = false;   ///< queries and keys get an RMS norm for each head, before they are turned
  bool normalizes_values = false;  ///< without weights; and a layer that has no value matrix uses its key matrix
  bool has_sinks = false;
  bool gates_output = false;  ///< each query head is followed by as many gates, whose sigmoids scale its result
};

/// The attention that the file's keys describe. `kind` ends the names of the keys that differ for some layers.
AttentionBlock read_attention(Decoder& model, Rotation::Pairing pairing, const RotationKind& kind = {});

/// Whether a layer has the sliding window. Unless the file says otherwise, all but the last of every `period` do.
bool slides(const Layer& layer, int period);

/// Returns the layer's cache.
int add_attention(const Layer& layer, const AttentionBlock& block);

/// For a layer that has queries only, and reads the cache of an earlier one.
void add_shared_attention(const Layer& layer, const AttentionBlock& block, int cache_layer);

}  // namespace quern
