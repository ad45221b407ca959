#pragma once

// The 16-bit float formats, as their bits. Narrowing rounds to the nearest value, ties to even.

#include <bit>
#include <cstdint>

namespace quern {

constexpr float kLargestHalf = 65504;

constexpr float half_to_float(uint16_t half) {
  const uint32_t sign = (half & 0x8000U) << 16;
  const uint32_t shifted = (half & 0x7fffU) << 13;
  if ((half & 0x7c00) == 0x7c00) return std::bit_cast<float>(sign | shifted | 0x7f800000);
  // The product moves the exponent's bias from 15 to 127, and normalizes subnormals.
  return std::bit_cast<float>(sign | std::bit_cast<uint32_t>(std::bit_cast<float>(shifted) * 0x1p112F));
}

constexpr uint16_t float_to_half(float value) {
  const uint32_t sign = std::bit_cast<uint32_t>(value) >> 16 & 0x8000;
  const uint32_t bits = std::bit_cast<uint32_t>(value) & 0x7fffffff;
  const auto magnitude = std::bit_cast<float>(bits);
  if (bits > 0x7f800000) return sign | 0x7e00;
  if (magnitude >= 0x1p16F) return sign | 0x7c00;
  // Floats next to 0.5 are as far apart as subnormal halves, so the sum does the rounding.
  if (magnitude < 0x1p-14F) return sign | (std::bit_cast<uint32_t>(magnitude + 0.5F) & 0x7ff);
  return sign | (bits - (112U << 23) + 0xfff + (bits >> 13 & 1)) >> 13;
}

constexpr float bfloat_to_float(uint16_t bfloat) { return std::bit_cast<float>(uint32_t{bfloat} << 16); }

constexpr uint16_t float_to_bfloat(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  if ((bits & 0x7fffffff) > 0x7f800000) return bits >> 16 | 0x40;
  return (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

}  // namespace quern
