#pragma once

namespace quern {

/// How a gate g and a value v combine.
enum class Activation {
  kIdentity,     ///< g * v
  kSigmoid,      ///< sigmoid(g) * v
  kSilu,         ///< g * sigmoid(g) * v
  kGelu,         ///< g * sigmoid(kGeluFactor * (g + kGeluCubic * g^3)) * v, which is GELU's tanh form
  kClampedSilu,  ///< g * sigmoid(kClampedSlope * g) * (v + 1), with g, v and -v first limited to kClampedLimit
};

constexpr float kGeluFactor = 1.59576912F;  // 2 * sqrt(2 / pi)
constexpr float kGeluCubic = 0.044715F;
constexpr float kClampedSlope = 1.702F;
constexpr float kClampedLimit = 7;

}  // namespace quern
