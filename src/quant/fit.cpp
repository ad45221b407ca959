#include "quant/fit.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

#include "base/half.h"

namespace quern {
namespace {

using Lanes = float __attribute__((vector_size(16)));
constexpr int kLanes = sizeof(Lanes) / sizeof(float);

float total(Lanes lanes) { return lanes[0] + lanes[1] + lanes[2] + lanes[3]; }

/// 0 for a divisor so small that no F16 scale could express it.
float inverse_of(float value) { return std::abs(value) < 1e-20F ? 0 : 1 / value; }

/// weight = step * level + base
struct Line {
  float step = 0;
  float base = 0;
};

/// Weights that share a line.
class Group {
 public:
  Group(const Coding& coding, std::span<const float> weights)
      : coding_(coding),
        weights_(weights),
        lowest_(-coding.zero),
        highest_((1 << coding.code_bits) - 1 - coding.zero) {}

  /// What comes of giving each weight its nearest level on a line.
  struct Rounding {
    float error;
    float levels;
    float squared_levels;
    float weighted_levels;
  };

  Rounding round_to(Line line) const {
    Lanes error{};
    Lanes levels{};
    Lanes squared_levels{};
    Lanes weighted_levels{};
    for_each_level(line, [&](size_t /*index*/, Lanes weight, Lanes level) {
      const Lanes miss = weight - (line.step * level + line.base);
      error += miss * miss;
      levels += level;
      squared_levels += level * level;
      weighted_levels += level * weight;
    });
    return {total(error), total(levels), total(squared_levels), total(weighted_levels)};
  }

  void write_codes(Line line, uint8_t* codes) const {
    for_each_level(line, [&](size_t index, Lanes /*weight*/, Lanes level) {
      for (int lane = 0; lane < kLanes; ++lane) codes[index + lane] = static_cast<int>(level[lane]) + coding_.zero;
    });
  }

  /// Stretches the weights' range over a little more or less than all levels. Each stretch gives an assignment of
  /// levels, and each assignment a line by least squares.
  Line best_line() const {
    constexpr int kStretches = 6;
    constexpr float kLevelsPerStretch = 0.25F;
    const float sum = std::reduce(weights_.begin(), weights_.end());
    const auto [least, most] = std::ranges::minmax(weights_);
    const float base = coding_.has_offset ? allowed_base(least) : 0;
    // Without an offset, the step's sign puts the extreme weight at the lowest level, which has no positive twin.
    const float reach = coding_.has_offset ? most - base : -extreme(weights_);
    const float levels = coding_.has_offset ? highest_ : -lowest_;
    Line best;
    float least_error = INFINITY;
    for (int stretch = -kStretches; stretch <= kStretches; ++stretch) {
      const Line line = regression(round_to({reach / (levels + kLevelsPerStretch * stretch), base}), sum);
      if (const float error = round_to(line).error; error < least_error) {
        least_error = error;
        best = line;
      }
    }
    return best;
  }

 private:
  template <class Visit>
  void for_each_level(Line line, const Visit& visit) const {
    constexpr float kRounder = 0x1.8p23F;  // floats near it are whole numbers
    const float inverse = inverse_of(line.step);
    const Lanes lowest = Lanes{} + lowest_;
    const Lanes highest = Lanes{} + highest_;
    for (size_t i = 0; i < weights_.size(); i += kLanes) {
      Lanes weight;
      std::memcpy(&weight, &weights_[i], sizeof weight);
      Lanes level = (weight - line.base) * inverse;
      level = level > lowest ? level : lowest;
      level = level < highest ? level : highest;
      visit(i, weight, level + kRounder - kRounder);
    }
  }

  /// Sub-offsets have no sign, so a block's groups all take a negative base.
  float allowed_base(float base) const { return coding_.sub_scale_bits == 0 ? base : std::min(base, 0.0F); }

  Line regression(const Rounding& sums, float weight_sum) const {
    float base = 0;
    if (coding_.has_offset) {
      const auto count = static_cast<float>(weights_.size());
      const float slope = (count * sums.weighted_levels - sums.levels * weight_sum) *
                          inverse_of(count * sums.squared_levels - sums.levels * sums.levels);
      base = allowed_base((weight_sum - slope * sums.levels) / count);
    }
    return {(sums.weighted_levels - base * sums.levels) * inverse_of(sums.squared_levels), base};
  }

  const Coding& coding_;
  std::span<const float> weights_;
  float lowest_;
  float highest_;
};

/// The range of a block's sub-scales and sub-offsets.
struct Multipliers {
  explicit Multipliers(const Coding& coding)
      : least(coding.sub_scale_bits == 0 ? 1 : coding.least_sub_scale),
        most(least + (1 << coding.sub_scale_bits) - 1) {}

  /// The F16 number whose furthest multiple is the extreme of `values`.
  uint16_t unit_for(std::span<const float> values) const {
    return float_to_half(std::clamp(extreme(values) / (least < 0 ? least : most), -kLargestHalf, kLargestHalf));
  }

  /// The first and last that are worth trying for `value`.
  std::pair<int, int> near(float value, float unit) const {
    const auto nearest = static_cast<int>(std::lround(std::clamp<float>(value * inverse_of(unit), least, most)));
    return unit == 0 ? std::pair(nearest, nearest)
                     : std::pair(std::max(least, nearest - 1), std::min(most, nearest + 1));
  }

  int least;
  int most;
};

}  // namespace

FittedBlock fit_block(const Coding& coding, std::span<const float> weights) {
  const size_t size = coding.group_weights;
  const size_t groups = weights.size() / size;
  std::array<float, FittedBlock::kMostGroups> steps{};
  std::array<float, FittedBlock::kMostGroups> bases{};
  for (size_t i = 0; i < groups; ++i) {
    const Line line = Group(coding, weights.subspan(i * size, size)).best_line();
    steps[i] = line.step;
    bases[i] = line.base;
  }

  const Multipliers multipliers(coding);
  FittedBlock block{.scale = multipliers.unit_for(steps), .offset = multipliers.unit_for(bases)};
  const float scale = half_to_float(block.scale);
  const float offset = half_to_float(block.offset);
  for (size_t i = 0; i < groups; ++i) {
    const Group group(coding, weights.subspan(i * size, size));
    const auto [first_scale, last_scale] = multipliers.near(steps[i], scale);
    const auto [first_offset, last_offset] = multipliers.near(bases[i], offset);
    float least_error = INFINITY;
    for (int sub_scale = first_scale; sub_scale <= last_scale; ++sub_scale) {
      for (int sub_offset = first_offset; sub_offset <= last_offset; ++sub_offset) {
        const float error = group.round_to({scale * sub_scale, offset * sub_offset}).error;
        if (error >= least_error) continue;
        least_error = error;
        block.sub_scales[i] = sub_scale;
        block.sub_offsets[i] = sub_offset;
      }
    }
    group.write_codes({scale * block.sub_scales[i], offset * block.sub_offsets[i]}, &block.codes[i * size]);
  }
  return block;
}

float extreme(std::span<const float> weights) {
  float found = 0;
  for (const float weight : weights) found = std::abs(weight) > std::abs(found) ? weight : found;
  return found;
}

}  // namespace quern
