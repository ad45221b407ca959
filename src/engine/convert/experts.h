#pragma once

#include "engine/convert/builder.h"

namespace quern::conversion {

struct ExpertSizes {
  int64_t count = 0;
  int64_t hidden = 0;
};

/// Sets the experts' keys. The arguments name the settings for their hidden size and for how many a token uses.
ExpertSizes describe_experts(Builder& model, const std::string& hidden,
                             const std::string& used = "num_experts_per_tok");

/// Stacks the piece that `find` gives for each expert.
Gather gather_experts(int64_t count, const std::function<Piece(Checkpoint&, int64_t)>& find);

void add_router(const LayerBuilder& layer, const std::string& from, const ExpertSizes& sizes, bool has_bias = false);

/// Adds the router and the experts of the layer's `mlp`, which may be stored one by one or stacked.
void add_experts(const LayerBuilder& layer, const ExpertSizes& sizes);

}  // namespace quern::conversion
