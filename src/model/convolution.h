#pragma once

#include "model/decoder.h"

namespace quern {

inline void add_convolution(const Layer& layer, std::string_view tensor, Buffer channels, int taps, bool applies_silu) {
  const ModelFile& file = layer.model.file;
  const std::vector<float> by_channel = file.tensor(layer.name(tensor) + ".weight", {taps, channels.width}).decoded();
  std::vector<float> by_tap(by_channel.size());
  for (size_t i = 0; i < by_tap.size(); ++i) by_tap[i % taps * channels.width + i / taps] = by_channel[i];
  layer.model.add(Convolution{channels, by_tap, file.optional_floats(layer.name(tensor) + ".bias", {channels.width}),
                              applies_silu});
}

}  // namespace quern
