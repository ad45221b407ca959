// Qwen2 and Qwen2.5: Llama's layout, with biases on queries, keys and values.

#include "model/decoder.h"

namespace quern::families {

Program qwen2(const ModelFile& file) {
  Decoder model(file);
  const AttentionBlock attention = model.read_attention(Rotation::Pairing::kHalves);
  for (int layer = 0; layer < model.layers(); ++layer) {
    model.add_attention(layer, attention);
    model.add_feed_forward(layer);
  }
  return model.finish();
}

}  // namespace quern::families
