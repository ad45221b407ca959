// Gemma 3: a window on five layers of six, and a norm on each query and key head.

#include "model/families/gemma.h"

namespace quern::families {

Program gemma3(const ModelFile& file) {
  Decoder model(file, gemma::embedding_scale(file));
  AttentionBlock full = read_attention(model, Rotation::Pairing::kHalves);
  AttentionBlock windowed = read_attention(model, Rotation::Pairing::kHalves, gemma::window_rotation());
  windowed.window = file.count("attention.sliding_window", 0);
  for (AttentionBlock* attention : {&full, &windowed}) {
    attention->norms = gemma::kAttentionNorms;
    attention->normalizes_heads = true;
    gemma::correct_scale_of_27b(model, 62, *attention);
  }
  for (Layer layer{model, 0}; layer.index < model.layers; layer.advance()) {
    add_attention(layer, windowed.window > 0 && slides(layer, 6) ? windowed : full);
    add_feed_forward(layer, gemma::kFeedForward);
  }
  return model.finish("output_norm", file.real("final_logit_softcapping", 0));
}

}  // namespace quern::families
