#pragma once

#include "engine/convert/builder.h"

namespace quern::conversion {

/// RoPE's settings, under their old name or their new one.
Json rope_settings(const Builder& model);

/// Sets the base and the scaling. Settings that `rope` lacks are sought in the model's.
void describe_rope(Builder& model, const Json& rope);

/// For a model with one RoPE, which turns whole heads.
void describe_rope(Builder& model);

/// The share of each head that turns.
Json turned_share(const Builder& model, const Json& rope);

}  // namespace quern::conversion
