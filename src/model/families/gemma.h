#pragma once

// What all Gemma models share: a scaled embedding, GELU, a norm before and after each block, and windows on most
// layers.

#include <cmath>

#include "model/attention.h"
#include "model/feed_forward.h"

namespace quern::families::gemma {

inline constexpr BlockNorms kAttentionNorms{"attn_norm", "post_attention_norm"};
inline constexpr FeedForwardBlock kFeedForward{{"ffn_norm", "post_ffw_norm"}, Activation::kGelu};

/// From Gemma 3 on, layers with a window have a rotation of their own, which is never scaled.
inline RotationKind window_rotation() { return {.suffix = "_swa", .base = 10000, .is_scaled = false}; }

inline float embedding_scale(const ModelFile& file) {
  return std::sqrt(static_cast<float>(file.size("embedding_length")));
}

/// The 27B models divide scores by the root of width / heads, and not of the head size. Published files do not say so,
/// and are known by their depth.
inline void correct_scale_of_27b(const Decoder& model, int layers_of_27b, AttentionBlock& attention) {
  if (model.layers != layers_of_27b || model.file.has("attention.scale")) return;
  attention.scale = 1 / std::sqrt(static_cast<float>(model.residual.width) / attention.heads);
}

}  // namespace quern::families::gemma
