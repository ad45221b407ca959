#include "quant/encode.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/error.h"
#include "base/half.h"
#include "quant/fit.h"

namespace quern {
namespace {

void store_u16(uint16_t value, uint8_t* bytes) {
  bytes[0] = value & 255;
  bytes[1] = value >> 8;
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

/// The 4 bytes of fifth bits and 16 of nibbles that end Q5_0 and Q5_1.
void store_5_bit_codes(const FittedBlock& fitted, uint8_t* bytes) {
  std::fill_n(bytes, 20, 0);
  for (int i = 0; i < 32; ++i) {
    bytes[i / 8] |= (fitted.codes[i] >> 4) << i % 8;
    bytes[4 + i % 16] |= (fitted.codes[i] & 15) << i / 16 * 4;
  }
}

void encode_q5_0(std::span<const float> weights, uint8_t* block) {
  const FittedBlock fitted = fit_block(kQ5_0.coding, weights);
  store_u16(fitted.scale, block);
  store_5_bit_codes(fitted, block + 2);
}

void encode_q5_1(std::span<const float> weights, uint8_t* block) {
  const FittedBlock fitted = fit_block(kQ5_1.coding, weights);
  store_u16(fitted.scale, block);
  store_u16(fitted.offset, block + 2);
  store_5_bit_codes(fitted, block + 4);
}

/// Q4_K, or Q5_K with its fifth bits.
void encode_k_with_offsets(const Format& format, std::span<const float> weights, uint8_t* block) {
  const FittedBlock fitted = fit_block(format.coding, weights);
  std::fill_n(block, format.block_bytes, 0);
  store_u16(fitted.scale, block);
  store_u16(fitted.offset ^ 0x8000, block + 2);
  for (int early = 0, late = 4; early < 4; ++early, ++late) {
    block[4 + early] = fitted.sub_scales[early] | (fitted.sub_scales[late] >> 4) << 6;
    block[8 + early] = fitted.sub_offsets[early] | (fitted.sub_offsets[late] >> 4) << 6;
    block[12 + early] = (fitted.sub_scales[late] & 15) | (fitted.sub_offsets[late] & 15) << 4;
  }
  uint8_t* nibbles = block + format.block_bytes - 128;
  for (int i = 0; i < 256; ++i) {
    nibbles[i / 64 * 32 + i % 32] |= (fitted.codes[i] & 15) << i / 32 % 2 * 4;
    if (&format == &kQ5_K) block[16 + i % 32] |= (fitted.codes[i] >> 4) << i / 32;
  }
}

void encode_q6_k(std::span<const float> weights, uint8_t* block) {
  const FittedBlock fitted = fit_block(kQ6_K.coding, weights);
  std::fill_n(block, 192, 0);
  for (int i = 0; i < 256; ++i) {
    block[i / 128 * 64 + i % 64] |= (fitted.codes[i] & 15) << i / 64 % 2 * 4;
    block[128 + i / 128 * 32 + i % 32] |= (fitted.codes[i] >> 4) << i / 32 % 4 * 2;
  }
  std::ranges::copy(fitted.sub_scales, block + 192);
  store_u16(fitted.scale, block + 208);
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
  } else if (&format == &kQ5_0) {
    each_block(encode_q5_0);
  } else if (&format == &kQ5_1) {
    each_block(encode_q5_1);
  } else if (&format == &kQ4_K || &format == &kQ5_K) {
    each_block([&](auto block_weights, uint8_t* block) { encode_k_with_offsets(format, block_weights, block); });
  } else if (&format == &kQ6_K) {
    each_block(encode_q6_k);
  } else {
    fail("weights cannot be written as ", format.name);
  }
}

float largest_weight(const Format& format) {
  if (&format == &kF32) return std::numeric_limits<float>::max();
  if (&format == &kBF16) return bfloat_to_float(0x7f7f);
  if (&format == &kQ8_0) return kLargestHalf * 127;
  if (&format == &kQ4_0) return kLargestHalf * 8;
  return kLargestHalf;
}

std::optional<float> first_misfit(const Format& format, std::span<const float> weights) {
  const float largest = largest_weight(format);
  for (const float weight : weights) {
    if (std::isnan(weight) || std::abs(weight) > largest) return weight;
  }
  return std::nullopt;
}

}  // namespace quern
