#pragma once

// What the generations of Gemma share.

#include "engine/convert/builder.h"

namespace quern::conversion {

/// The cap is that of the logits.
void describe_window_and_cap(Builder& model);

/// From Gemma 3 on, layers with a window have a RoPE of their own.
void describe_window_rope(Builder& model);

/// Attention and a dense feed-forward, with a norm before and after each.
void add_gemma_layer(const LayerBuilder& layer, const AttentionTensors& attention, int64_t hidden);

}  // namespace quern::conversion
