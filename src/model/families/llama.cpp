// Llama 2 and 3, and the models that share their layout, such as Mistral and SmolLM2.

#include "model/decoder.h"

namespace quern::families {

Program llama(const ModelFile& file) {
  Decoder model(file);
  // GGUF reorders the rows of the query and key matrices so that the two values of a pair stand together.
  const AttentionBlock attention = model.read_attention(Rotation::Pairing::kAdjacent);
  for (int layer = 0; layer < model.layers(); ++layer) {
    model.add_attention(layer, attention);
    model.add_feed_forward(layer);
  }
  return model.finish();
}

}  // namespace quern::families
