#pragma once

#include "model/decoder.h"

namespace quern {

struct FeedForwardBlock {
  BlockNorms norms{"ffn_norm"};
  Activation activation = Activation::kSilu;
};

/// Dense, or with routed experts if the layer has a router, and then also with a shared expert if it has one.
void add_feed_forward(const Layer& layer, const FeedForwardBlock& block = {});

// The parts, for a family that combines them otherwise.

/// The dense block up to its last matrix, `ffn_down`. Returns that one's input.
Buffer add_dense_hidden(const Layer& layer, const FeedForwardBlock& block);

bool has_experts(const Layer& layer);

/// Adds the router, and returns the op that follows it, which reads and adds to the residual stream.
Experts add_router(const Layer& layer, const RmsNorm& router_norm, const FeedForwardBlock& block);

}  // namespace quern
