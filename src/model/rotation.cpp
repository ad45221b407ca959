#include "model/rotation.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/error.h"

namespace quern {
namespace {

/// YaRN (arXiv:2309.00071) leaves alone the pairs that turn often within the original context, slows those that turn
/// less than once by the whole factor, and blends between.
void apply_yarn(const ModelFile& file, double base, double factor, Rotation& rotation) {
  const auto pairs = static_cast<double>(rotation.frequencies.size());
  const int context = file.size("rope.scaling.original_context_length", file.size("context_length"));
  const auto pair_that_turns = [&](double times) {
    return pairs * std::log(context / (2 * std::numbers::pi * times)) / std::log(base);
  };
  double low = std::max(0.0, pair_that_turns(file.real("rope.scaling.yarn_beta_fast", 32)));
  double high = std::min(2 * pairs - 1, pair_that_turns(file.real("rope.scaling.yarn_beta_slow", 1)));
  if (file.integer("rope.scaling.yarn_truncate", 1) != 0) {
    low = std::floor(low);
    high = std::ceil(high);
  }
  for (size_t i = 0; i < rotation.frequencies.size(); ++i) {
    const double slowed = std::clamp((i - low) / std::max(0.001, high - low), 0.0, 1.0);
    rotation.frequencies[i] *= std::lerp(1.0, 1 / factor, slowed);
  }
  rotation.magnitude *= 1 + 0.1 * std::log(std::max(1.0, factor));
}

}  // namespace

Rotation read_rotation(const ModelFile& file, int head_size, Rotation::Pairing pairing, const RotationKind& kind) {
  const int turned = file.size("rope.dimension_count" + kind.suffix, head_size);
  if (turned % 2 != 0 || turned > head_size)
    fail("the model rotates ", turned, " values of a head of ", head_size, ", which is impossible");
  const double base = file.real("rope.freq_base" + kind.suffix, kind.base);
  Rotation rotation{.pairing = pairing};
  for (int i = 0; i < turned / 2; ++i) rotation.frequencies.push_back(std::pow(base, -2.0 * i / turned));
  if (!kind.is_scaled) return rotation;

  rotation.magnitude = static_cast<float>(file.real("rope.scaling.attn_factor", 1));
  const std::vector<float> divisors = file.optional_floats("rope_freqs.weight", {turned / 2});
  for (size_t i = 0; i < divisors.size(); ++i) rotation.frequencies[i] /= divisors[i];
  const std::string scaling = file.string("rope.scaling.type", "linear");
  const double factor = file.real("rope.scaling.factor", file.real("rope.scale_linear", 0));
  if (scaling != "none" && scaling != "linear" && scaling != "yarn") {
    fail("the RoPE scaling ", scaling, " is not supported (supported: none, linear, yarn)");
  }
  if (factor != 0 && scaling == "yarn") apply_yarn(file, base, factor, rotation);
  if (factor != 0 && scaling == "linear") {
    for (double& frequency : rotation.frequencies) frequency /= factor;
  }
  return rotation;
}

}  // namespace quern
