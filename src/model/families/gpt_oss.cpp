// gpt-oss: a window on every other layer, attention sinks, and experts with biases and a clamped activation.

#include "model/attention.h"
#include "model/feed_forward.h"

namespace quern::families {

Program gpt_oss(const ModelFile& file) {
  Decoder model(file);
  AttentionBlock attention = read_attention(model, Rotation::Pairing::kHalves);
  attention.has_sinks = true;
  for (Layer layer{model, 0}; layer.index < model.layers; layer.advance()) {
    attention.window = slides(layer, 2) ? file.size("attention.sliding_window") : 0;
    add_attention(layer, attention);
    add_feed_forward(layer, {{"post_attention_norm"}, Activation::kClampedSilu});
  }
  return model.finish();
}

}  // namespace quern::families
