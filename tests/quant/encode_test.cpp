#include "quant/encode.h"

#include <cmath>
#include <random>

#include "support/expect_error.h"

namespace quern {
namespace {

using Bytes = std::vector<uint8_t>;

/// Fills a short block with zeros.
Bytes encoded(const Format& format, std::vector<float> weights) {
  weights.resize(std::max<size_t>(weights.size(), format.block_weights));
  Bytes bytes(format.bytes(std::ssize(weights)), 0xee);
  encode(format, weights, bytes.data());
  return bytes;
}

Bytes padded(Bytes bytes, size_t size, uint8_t fill) {
  bytes.resize(size, fill);
  return bytes;
}

TEST(Encode, FloatsRoundToEven) {
  EXPECT_EQ(encoded(kF32, {-2.5F}), (Bytes{0, 0, 0x20, 0xc0}));
  EXPECT_EQ(encoded(kF16, {1 + 0x1p-11F, 1 + 0x3p-11F}), (Bytes{0, 0x3c, 2, 0x3c}));
  EXPECT_EQ(encoded(kBF16, {1 + 0x1p-8F, 1 + 0x3p-8F}), (Bytes{0x80, 0x3f, 0x82, 0x3f}));
}

TEST(Encode, Q8RoundsTiesAwayFromZero) {
  EXPECT_EQ(encoded(kQ8_0, {-127, 2.5F, -2.5F, 0.49F}), padded({0, 0x3c, 0x81, 3, 0xfd}, 34, 0));
}

TEST(Encode, Q4PutsTheFirstExtremeAtCodeZero) {
  EXPECT_EQ(encoded(kQ4_0, {8, -8, 1, -0.5F}), padded({0, 0xbc, 0x80, 0x8f, 0x87, 0x89}, 18, 0x88));
}

TEST(Encode, VanishingBlocks) {
  EXPECT_EQ(encoded(kQ4_0, {0}), padded({0, 0x80}, 18, 0x88));
  EXPECT_EQ(encoded(kQ8_0, {0}), Bytes(34));
  EXPECT_EQ(encoded(kQ8_0, {1e-39F}), Bytes(34));
}

TEST(Encode, DecodesToWithinAStep) {
  std::mt19937 random(1);
  std::vector<float> weights(320);
  for (float& weight : weights) weight = std::uniform_real_distribution<float>(-1, 1)(random);
  for (const auto& [format, step] : {std::pair{&kQ8_0, 1.0F / 127}, {&kQ4_0, 1.0F / 8}}) {
    std::vector<float> decoded(weights.size());
    decode(*format, encoded(*format, weights).data(), decoded);
    EXPECT_THAT(decoded, testing::Pointwise(testing::FloatNear(step), weights));
  }
}

std::vector<float> round_trip(const Format& format, const std::vector<float>& weights) {
  std::vector<float> decoded(weights.size());
  decode(format, encoded(format, weights).data(), decoded);
  return decoded;
}

constexpr std::array kFitted{&kQ5_0, &kQ5_1, &kQ4_K, &kQ5_K, &kQ6_K};

// Rounding to 2^bits even levels from -1 to 1 has an RMS error of a step over the root of 12.
TEST(Encode, FittingBeatsPlainRounding) {
  std::mt19937 random(1);
  std::vector<float> weights(16384);
  const auto peak = [](size_t i) { return 1 - i / 32 % 7 / 10.0F; };
  for (size_t i = 0; i < weights.size(); ++i)
    weights[i] = peak(i) * std::uniform_real_distribution<float>(-1, 1)(random);
  for (const Format* format : kFitted) {
    const std::vector<float> decoded = round_trip(*format, weights);
    double squares = 0;
    for (size_t i = 0; i < weights.size(); ++i) squares += std::pow((decoded[i] - weights[i]) / peak(i), 2);
    const double step = 2.0 / ((1 << format->coding.code_bits) - 1);
    EXPECT_LT(std::sqrt(squares / weights.size()), step / std::sqrt(12)) << format->name;
  }
}

TEST(Encode, FitsConstantBlocks) {
  for (const Format* format : kFitted) {
    for (const float weight : {0.0F, 1e-39F, 0.75F, -3.0F, largest_weight(*format), -largest_weight(*format)}) {
      EXPECT_THAT(round_trip(*format, std::vector(256, weight)),
                  testing::Each(testing::FloatNear(weight, 1e-30F + std::abs(weight) / 500)))
          << format->name;
    }
  }
}

TEST(Encode, RefusesOtherFormats) { EXPECT_ERROR(encoded(kQ3_K, {1}), "Q3_K"); }

}  // namespace
}  // namespace quern
