// Qwen3: Qwen2 without the biases, and with a norm on each query and key head.

#include "model/decoder.h"

namespace quern::families {

Program qwen3(const ModelFile& file) {
  Decoder model(file);
  AttentionBlock attention = model.read_attention(Rotation::Pairing::kHalves);
  attention.normalizes_heads = true;
  for (int layer = 0; layer < model.layers(); ++layer) {
    model.add_attention(layer, attention);
    model.add_feed_forward(layer);
  }
  return model.finish();
}

}  // namespace quern::families
