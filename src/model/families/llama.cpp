// Llama 2 and 3, and the models that share their layout, such as Mistral, Mixtral and SmolLM2.

#include "model/attention.h"
#include "model/feed_forward.h"

namespace quern::families {

Program llama(const ModelFile& file) {
  Decoder model(file);
  // GGUF reorders the rows of the query and key matrices so that the two values of a pair stand together.
  const AttentionBlock attention = read_attention(model, Rotation::Pairing::kAdjacent);
  for (Layer layer{model, 0}; layer.index < model.layers; layer.advance()) {
    add_attention(layer, attention);
    add_feed_forward(layer);
  }
  return model.finish();
}

}  // namespace quern::families
