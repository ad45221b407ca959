// Gemma 2: a window on every other layer, and soft caps on attention's scores and on the logits.

#include "model/families/gemma.h"

namespace quern::families {

Program gemma2(const ModelFile& file) {
  Decoder model(file, gemma::embedding_scale(file));
  AttentionBlock attention = read_attention(model, Rotation::Pairing::kHalves);
  attention.norms = gemma::kAttentionNorms;
  attention.soft_cap = file.real("attn_logit_softcapping", 50);
  gemma::correct_scale_of_27b(model, 46, attention);
  for (Layer layer{model, 0}; layer.index < model.layers; layer.advance()) {
    attention.window = slides(layer, 2) ? file.size("attention.sliding_window", 4096) : 0;
    add_attention(layer, attention);
    add_feed_forward(layer, gemma::kFeedForward);
  }
  return model.finish("output_norm", file.real("final_logit_softcapping", 30));
}

}  // namespace quern::families
