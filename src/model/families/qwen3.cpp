// Qwen3, dense or with experts: Qwen2 without the biases, and with a norm on each query and key head.

#include "model/attention.h"
#include "model/feed_forward.h"

namespace quern::families {

Program qwen3(const ModelFile& file) {
  Decoder model(file);
  AttentionBlock attention = read_attention(model, Rotation::Pairing::kHalves);
  attention.normalizes_heads = true;
  for (Layer layer{model, 0}; layer.index < model.layers; layer.advance()) {
    add_attention(layer, attention);
    add_feed_forward(layer);
  }
  return model.finish();
}

}  // namespace quern::families
