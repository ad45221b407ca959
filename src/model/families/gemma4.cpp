// Gemma 4's text model. Its last layers may read the caches of earlier ones, each layer may get an input of its own
// from the token, and experts may run beside the dense feed-forward.

#include "base/error.h"
#include "model/families/gemma.h"

namespace quern::families {
namespace {

void add_dense_and_experts(const Layer& layer) {
  Decoder& model = layer.model;
  const int width = model.residual.width;
  const Buffer sum = model.buffer("result", width);
  const Buffer hidden = add_dense_hidden(layer, gemma::kFeedForward);
  model.add(Matmul{hidden, {}, {{model.linear(layer.name("ffn_down"), hidden, width), sum}}});
  model.add(Normalize{sum, layer.norm("post_ffw_norm_1", width), sum});

  RmsNorm router_norm = model.norm(model.file.tensor(layer.name("ffn_gate_inp.scale"), {width}).decoded());
  for (float& weight : router_norm.weights) weight /= std::sqrt(static_cast<float>(width));
  Experts experts = add_router(layer, router_norm, {{"pre_ffw_norm_2"}, Activation::kGelu});
  experts.output = model.buffer("experts' result", width);
  experts.accumulate = false;
  model.add(experts);
  model.add(Normalize{experts.output, layer.norm("post_ffw_norm_2", width), sum, true});
  model.add(Normalize{sum, layer.norm("post_ffw_norm", width), model.residual, true});
}

/// A layer's own input is the token's row in a second table, plus a projection of its embedding.
class LayerInputs {
 public:
  LayerInputs(Decoder& model, int width)
      : embedding_(model.buffer("embedding", model.residual.width)),
        input_(model.buffer("layer input", width)),
        scratch_(model.buffer("layer input's part", width)),
        table_(model.file.tensor("per_layer_token_embd.weight",
                                 {int64_t{width} * model.layers, model.file.vocabulary_size()})),
        projection_(model.linear("per_layer_model_proj", embedding_, table_.columns())) {
    if (width % table_.format->block_weights != 0) {
      fail("the model's layer inputs of ", width, " are not whole blocks of ", table_.format->name);
    }
    model.add(
        Normalize{.input = model.residual, .output = embedding_, .scale = 1 / gemma::embedding_scale(model.file)});
  }

  void add_to(const Layer& layer) const {
    Decoder& model = layer.model;
    const int width = input_.width;
    model.add(Embed{&table_, input_, std::sqrt(static_cast<float>(width)), layer.index * width});
    model.add(Matmul{embedding_, {}, {{model.part(projection_, layer.index * width, width), scratch_}}});
    model.add(Normalize{scratch_, model.norm("per_layer_proj_norm", width), input_, true, std::sqrt(0.5F)});
    model.add(Matmul{model.residual, {}, {layer.project("inp_gate", scratch_)}});
    model.add(Gate{scratch_, Activation::kGelu, input_});
    layer.add_result("proj", input_, {.after = "post_norm"});
  }

 private:
  Buffer embedding_;
  Buffer input_;
  Buffer scratch_;
  const Tensor& table_;
  Linear projection_;
};

}  // namespace

Program gemma4(const ModelFile& file) {
  Decoder model(file, gemma::embedding_scale(file));
  struct Kind {
    AttentionBlock attention;
    std::optional<int> latest_cache;
  };
  Kind full{read_attention(model, Rotation::Pairing::kHalves)};
  Kind windowed{read_attention(model, Rotation::Pairing::kHalves, gemma::window_rotation())};
  windowed.attention.window = file.size("attention.sliding_window");
  for (AttentionBlock* attention : {&full.attention, &windowed.attention}) {
    attention->norms = gemma::kAttentionNorms;
    attention->normalizes_heads = attention->normalizes_values = true;
    attention->scale = 1;
  }
  const int caching_layers = model.layers - file.count("attention.shared_kv_layers", 0);
  std::optional<LayerInputs> inputs;
  if (const int width = file.count("embedding_length_per_layer_input", 0)) inputs.emplace(model, width);

  for (Layer layer{model, 0}; layer.index < model.layers; layer.advance()) {
    Kind& kind = slides(layer, 6) ? windowed : full;
    if (layer.index < caching_layers) {
      kind.latest_cache = add_attention(layer, kind.attention);
    } else {
      if (!kind.latest_cache) fail("layer ", layer.index, " shares a cache, but no earlier layer of its kind has one");
      add_shared_attention(layer, kind.attention, *kind.latest_cache);
    }
    has_experts(layer) ? add_dense_and_experts(layer) : add_feed_forward(layer, gemma::kFeedForward);
    if (inputs) inputs->add_to(layer);
    // Whichever block came last, it ended by adding a normalized result to the residual stream.
    for (const float scale : file.optional_floats(layer.name("layer_output_scale.weight"), {1}))
      std::get<Normalize>(model.program.ops.back()).scale = scale;
  }
  return model.finish("output_norm", file.real("final_logit_softcapping", 30));
}

}  // namespace quern::families
