// Qwen2 and Qwen2.5: Llama's layout, with biases on queries, keys and values.

#include "model/attention.h"
#include "model/feed_forward.h"

namespace quern::families {

Program qwen2(const ModelFile& file) {
  Decoder model(file);
  const AttentionBlock attention = read_attention(model, Rotation::Pairing::kHalves);
  for (Layer layer{model, 0}; layer.index < model.layers; layer.advance()) {
    add_attention(layer, attention);
    add_feed_forward(layer);
  }
  return model.finish();
}

}  // namespace quern::families
