#include "quant/encode.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/error.h"
#include "base/half.h"

namespace quern {
namespace {

void store_u16(uint16_t value, uint8_t* bytes) {
  bytes[0] = value & 255;
  bytes[1] = value >> 8;
}

/// The first of the weights with the largest magnitude, or +0.
float extreme(std::span<const float> weights) {
  float found = 0;
  for (const float weight : weights) found = std::abs(weight) > std::abs(found) ? weight : found;
  return found;
}

/// Starts a block with its scale and zeroed codes. Returns what turns a weight into steps of the scale, which is
/// infinite for a scale so far below F16's range that the codes do not matter.
float start_block(const Format& format, float scale, uint8_t* block) {
  std::fill_n(block, format.block_bytes, 0);
  store_u16(float_to_half(scale), block);
  return scale == 0 ? 0 : 1 / scale;
}

void encode_q8_0(std::span<const float> weights, uint8_t* block) {
  const float inverse = start_block(kQ8_0, std::abs(extreme(weights)) / 127, block);
  if (std::isinf(inverse)) return;
  for (int i = 0; i < 32; ++i) block[2 + i] = std::lround(weights[i] * inverse);
}

void encode_q4_0(std::span<const float> weights, uint8_t* block) {
  // The scale's sign puts the extreme weight at -8, which has no positive twin.
  const float inverse = start_block(kQ4_0, extreme(weights) / -8, block);
  if (std::isinf(inverse)) return;
  const auto code = [&](int i) { return std::min(15, static_cast<int>(weights[i] * inverse + 8.5F)); };
  for (int i = 0; i < 16; ++i) block[2 + i] = code(i) | code(i + 16) << 4;
}

}  // namespace

void encode(const Format& format, std::span<const float> weights, uint8_t* out) {
  const auto each_block = [&](const auto& encode_block) {
    for (size_t i = 0; i < weights.size(); i += format.block_weights, out += format.block_bytes)
      encode_block(weights.subspan(i, format.block_weights), out);
  };
  if (&format == &kF32) {
    std::ranges::copy(std::as_bytes(weights), reinterpret_cast<std::byte*>(out));
  } else if (&format == &kF16) {
    each_block([](auto weight, uint8_t* bytes) { store_u16(float_to_half(weight[0]), bytes); });
  } else if (&format == &kBF16) {
    each_block([](auto weight, uint8_t* bytes) { store_u16(float_to_bfloat(weight[0]), bytes); });
  } else if (&format == &kQ8_0) {
    each_block(encode_q8_0);
  } else if (&format == &kQ4_0) {
    each_block(encode_q4_0);
  } else {
    fail("weights cannot be written as ", format.name);
  }
}

float largest_weight(const Format& format) {
  if (&format == &kF16) return kLargestHalf;
  if (&format == &kBF16) return bfloat_to_float(0x7f7f);
  if (&format == &kQ8_0) return kLargestHalf * 127;
  if (&format == &kQ4_0) return kLargestHalf * 8;
  return std::numeric_limits<float>::max();
}

}  // namespace quern
