#include "base/half.h"

#include <gtest/gtest.h>

#include <cmath>

namespace quern {
namespace {

/// By IEEE 754's definition.
float positive_half(int bits) {
  const int exponent = bits >> 10;
  return exponent == 0 ? std::ldexp(bits, -24) : std::ldexp(1024 + bits % 1024, exponent - 25);
}

TEST(Half, EveryValueWidensExactlyAndNarrowsToTheNearestEven) {
  for (int bits = 0; bits < 0x7c00; ++bits) {
    ASSERT_EQ(half_to_float(bits), positive_half(bits));
    ASSERT_EQ(float_to_half(-positive_half(bits)), bits | 0x8000);
    const float middle = (positive_half(bits) + positive_half(bits + 1)) / 2;
    ASSERT_EQ(float_to_half(std::nextafter(middle, 0.0F)), bits);
    ASSERT_EQ(float_to_half(middle), bits + bits % 2);
    ASSERT_EQ(float_to_half(std::nextafter(middle, INFINITY)), bits + 1);
  }
}

TEST(Half, KeepsInfinityAndNan) {
  EXPECT_EQ(half_to_float(float_to_half(-1e9F)), -INFINITY);
  EXPECT_TRUE(std::isnan(half_to_float(float_to_half(NAN))));
  EXPECT_TRUE(std::isnan(bfloat_to_float(float_to_bfloat(std::bit_cast<float>(0x7f800001)))));
}

TEST(Half, BfloatTiesGoToEven) {
  EXPECT_EQ(bfloat_to_float(float_to_bfloat(257)), 256);
  EXPECT_EQ(bfloat_to_float(float_to_bfloat(259)), 260);
}

}  // namespace
}  // namespace quern
