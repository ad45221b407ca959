// LFM2: most layers have a short convolution between two gates in place of attention.

#include "model/attention.h"
#include "model/convolution.h"
#include "model/feed_forward.h"

namespace quern::families {
namespace {

void add_short_convolution(const Layer& layer) {
  constexpr BlockNorms kNorms{"attn_norm"};
  Decoder& model = layer.model;
  const int width = model.residual.width;
  const Buffer gates_before = model.buffer("gates", width);
  const Buffer gates_after = model.buffer("queries", width);
  const Buffer values = model.buffer("mixed", width);
  const Linear all = model.linear(layer.name("shortconv.in_proj"), model.residual, 3 * width);
  Matmul products{model.residual, layer.input_norm(kNorms)};
  for (const Buffer& output : {gates_before, gates_after, values}) {
    products.products.push_back({model.part(all, std::ssize(products.products) * width, width), output});
  }
  model.add(products);
  model.add(Gate{gates_before, Activation::kIdentity, values});
  add_convolution(layer, "shortconv.conv", values, model.file.size("shortconv.l_cache"), false);
  model.add(Gate{gates_after, Activation::kIdentity, values});
  layer.add_result("shortconv.out_proj", values, kNorms);
}

}  // namespace

Program lfm2(const ModelFile& file) {
  Decoder model(file);
  AttentionBlock attention = read_attention(model, Rotation::Pairing::kHalves);
  attention.normalizes_heads = true;
  attention.window = file.count("attention.sliding_window", 0);
  for (Layer layer{model, 0}; layer.index < model.layers; layer.advance()) {
    if (file.count_in(layer.index, "attention.head_count_kv") == 0) {
      add_short_convolution(layer);
    } else {
      add_attention(layer, attention);
    }
    add_feed_forward(layer);
  }
  return model.finish("token_embd_norm");
}

}  // namespace quern::families
