#include "engine/fitting.h"

#include <gtest/gtest.h>

namespace quern {
namespace {

/// Of 10 layers, each takes 100 for its experts, 10 for the rest and 1 for each 1,024 tokens. The table and the head
/// take 50 each. Gives the context, the cut and whether it fits.
std::array<int, 5> fit(int room, const SessionOptions& wanted = {}) {
  const auto [context, cut, fits] =
      fit_to_device(wanted, wanted.context == 0 ? 65536 : wanted.context, 10, [&](int tokens, split::Cut each) {
        const int with_experts = 10 - std::min(10, std::max(each.layers, each.expert_layers));
        return 50 + (each.tables ? 0 : 50) + 100 * with_experts + (10 - each.layers) * (10 + tokens / 1024) <= room;
      });
  return {context, cut.layers, cut.expert_layers, cut.tables, fits};
}

TEST(Fitting, GivesUpContextThenTablesThenExpertsThenLayers) {
  EXPECT_EQ(fit(1840), (std::array{65536, 0, 0, 0, 1}));
  EXPECT_EQ(fit(1400), (std::array{16384, 0, 0, 0, 1}));
  EXPECT_EQ(fit(1250), (std::array{8192, 0, 0, 1, 1}));
  EXPECT_EQ(fit(930), (std::array{8192, 0, 3, 1, 1}));
  EXPECT_EQ(fit(130), (std::array{8192, 6, 10, 1, 1}));
  EXPECT_EQ(fit(49), (std::array{8192, 10, 10, 1, 0}));
}

TEST(Fitting, KeepsToWhatWasAskedFor) {
  EXPECT_EQ(fit(1400, {.context = 65536}), (std::array{65536, 0, 4, 1, 1}));
  EXPECT_EQ(fit(9999, {.gpu_layers = 4}), (std::array{65536, 7, 0, 0, 1}));
  EXPECT_EQ(fit(930, {.gpu_layers = 99}), (std::array{8192, 0, 3, 1, 1}));
  EXPECT_EQ(fit(130, {.gpu_layers = 99}), (std::array{8192, 0, 10, 1, 0}));
  EXPECT_EQ(fit(9999, {.cpu_expert_layers = 2}), (std::array{65536, 0, 2, 0, 1}));
  EXPECT_EQ(fit(930, {.cpu_expert_layers = 0}), (std::array{8192, 3, 0, 1, 1}));
}

}  // namespace
}  // namespace quern
