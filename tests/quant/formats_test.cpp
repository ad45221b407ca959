#include "quant/formats.h"

#include <bit>

#include "support/expect_error.h"

namespace quern {
namespace {

/// What the `gguf` Python package's dequantize() gives for sample_blocks(). `digest` covers the bits of all weights.
struct Expected {
  const Format* format;
  float first;
  float last;
  uint64_t digest;
};

constexpr int kWeights = 512;
constexpr Expected kExpected[] = {
    {&kQ4_0, -0.681884766F, 0.0F, 0x01d79e9bafc21800},
    {&kQ4_1, 1.09857178F, -0.90057373F, 0x339ae859340b6200},
    {&kQ5_0, 0.584472656F, 1.25012207F, 0x9fe12af02ce69400},
    {&kQ5_1, 0.319274902F, 1.36431885F, 0xc3c7dfff3e35fc00},
    {&kQ8_0, -12.3713379F, -1.58752441F, 0xe5a941b505110480},
    {&kQ4_K, 14.3088379F, 56.0101318F, 0x772772d0750debe8},
    {&kQ5_K, 8.46411133F, -130.967896F, 0xdb2fb02bffe40770},
    {&kQ6_K, -131.027832F, -285.034668F, 0x76a8c827e4e5a218},
    {&kQ2_K, -0.259460449F, 1.10699463F, 0x7db5aab5d17a6300},
    {&kQ3_K, -1.72009277F, 9.7668457F, 0xa87161de8a1987c0},
    {&kMXFP4, -4.13590306e-25F, -2.06795153e-25F, 0xdc2e4a10d9400000},
    {&kIQ4_NL, -10.1308594F, -0.0991210938F, 0x3ea00cf8eacc20c0},
    {&kIQ4_XS, 19.0927734F, -48.4744263F, 0xf93e796b7d504092},
    {&kIQ3_S, -15.6833496F, -12.6328125F, 0x39a0d25e37ec0780},
    {&kIQ3_XXS, 21.9177246F, 7.55767822F, 0x01a76600c5f4a360},
    {&kIQ2_S, -2.24047852F, -1.29730225F, 0x08842ff1eb7cfdb8},
    {&kIQ2_XS, 0.487060547F, -5.31635284F, 0xaaf08eab44d9edc0},
    {&kIQ2_XXS, 2.0456543F, -1.64245605F, 0x2dad95fb8afe5a98},
    {&kIQ1_S, -0.0121765137F, 1.14120483F, 0x19430c747f001100},
    {&kIQ1_M, 0.232386589F, -0.106422424F, 0xffcf470a08ff3780},
};

bool holds_exponent(const Format& format, size_t place) {
  if (&format == &kQ2_K) return place == 81 || place == 83;
  if (&format == &kQ3_K || &format == &kQ6_K || &format == &kIQ1_M) return place + 1 == size_t{1} * format.block_bytes;
  return &format == &kMXFP4 ? place == 0 : place == 1 || (place == 3 && format.coding.has_offset);
}

/// Pseudo-random bytes, but for the exponents of the scales.
std::vector<uint8_t> sample_blocks(const Format& format) {
  std::vector<uint8_t> bytes(format.bytes(kWeights));
  uint32_t state = 1;
  for (size_t i = 0; i < bytes.size(); ++i) {
    state = state * 1664525 + 1013904223;
    bytes[i] = holds_exponent(format, i % format.block_bytes) ? (state >> 24 & 0x83) | 0x2c : state >> 24;
  }
  return bytes;
}

TEST(Formats, DecodeAsTheGgufPackageDoes) {
  for (const Expected& expected : kExpected) {
    SCOPED_TRACE(expected.format->name);
    std::vector<float> weights(kWeights);
    decode(*expected.format, sample_blocks(*expected.format).data(), weights);
    uint64_t digest = 0;
    for (const float weight : weights) digest = digest * 1000003 + std::bit_cast<uint32_t>(weight + 0.0F);  // -0 is 0
    EXPECT_EQ(weights.front(), expected.first);
    EXPECT_EQ(weights.back(), expected.last);
    EXPECT_EQ(digest, expected.digest);
  }
}

TEST(Formats, DecodeFloats) {
  const uint8_t bytes[] = {0x00, 0x00, 0x20, 0xc1};
  float one[1];
  float two[2];
  decode(kF32, bytes, one);
  EXPECT_THAT(one, testing::ElementsAre(-10));
  decode(kF16, bytes, two);
  EXPECT_THAT(two, testing::ElementsAre(0, -2.5625));
  decode(kBF16, bytes, two);
  EXPECT_THAT(two, testing::ElementsAre(0, -10));
}

TEST(Formats, NameAnUnsupportedType) {
  EXPECT_EQ(&format_with_id(12, "t"), &kQ4_K);
  EXPECT_ERROR(format_with_id(34, "t"), "tensor t has the unsupported weight type TQ1_0 (supported: F32, F16");
  EXPECT_ERROR(format_with_id(999, "t"), "type number 999");
}

TEST(Formats, TheZeroPointComesOffEveryFourCodesAtOnce) {
  for (const Format* format : {&kQ3_K, &kQ4_0, &kQ5_0, &kQ6_K}) {
    const int bits = format->coding.code_bits;
    const int zero = format->coding.zero;
    for (uint32_t all = 0; all < 1U << 4 * bits; ++all) {
      uint32_t codes = 0;
      uint32_t expected = 0;
      for (int i = 0; i < 4; ++i) {
        const int code = all >> i * bits & ((1 << bits) - 1);
        codes |= code << 8 * i;
        expected |= uint32_t{static_cast<uint8_t>(code - zero)} << 8 * i;
      }
      if (codes_less_zero(codes, zero) != expected) FAIL() << format->name << " " << std::hex << codes;
    }
  }
}

}  // namespace
}  // namespace quern
