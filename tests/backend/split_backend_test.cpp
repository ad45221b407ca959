#include "backend/split/split_backend.h"

#include <gtest/gtest.h>

#include "backend/cpu/cpu_backend.h"
#include "support/random_tensors.h"

namespace quern::split {
namespace {

/// Three layers with experts. The second has state, and the third looks up a table and shares the first one's cache.
class SplitBackendTest : public testing::Test {
 protected:
  static constexpr int kWidth = 32;

  SplitBackendTest() {
    const Buffer x = program.add_buffer(kWidth);
    const Buffer y = program.add_buffer(kWidth);
    const Buffer scores = program.add_buffer(2);
    const auto linear = [&](int rows = kWidth) { return Linear{&random.matrix(kQ8_0, kWidth, rows, 0.25)}; };
    const auto end_layer = [&] {
      add({Normalize{y, RmsNorm{random.values(kWidth), 1}, x, true}, Matmul{x, {}, {{linear(2), scores}}},
           Experts{x,
                   {},
                   scores,
                   1,
                   {{linear(), linear(), linear()}, {linear(), linear(), linear()}},
                   Activation::kSilu,
                   x,
                   true}});
      program.layer_ends.push_back(static_cast<int>(program.ops.size()));
    };
    program.cache_layers = {{1, kWidth}};
    add({Embed{linear().weights, x}, CacheStore{x, x, 0}, Attention{x, y, 0, 1}});
    end_layer();
    add({Convolution{y, random.values(2 * kWidth)}, KeepOutputRows{program.buffers}});
    end_layer();
    add({Embed{linear().weights, y}, Gate{y, Activation::kSilu, x}, Attention{x, y, 0, 1}});
    end_layer();
    program.logits = program.add_buffer(kWidth);
    add({Matmul{x, {}, {{linear(), program.logits}}}});
  }

  void add(std::initializer_list<Op> ops) { program.ops.insert(program.ops.end(), ops); }

  std::unique_ptr<StagedBackend> on_cpu(const Program& part) {
    return cpu::make_backend(part, {.rows = 12, .pages = 1, .slots = 2}, processor);
  }

  static std::vector<float> results_of(Backend& backend) {
    const int page = 0;
    std::vector<float> results;
    const auto pass = [&](int first, int end, int outputs) {
      std::vector<Row> rows;
      for (int i = first; i < end; ++i) rows.push_back({i, i, &page, i >= end - outputs});
      std::ranges::copy(backend.run(rows), std::back_inserter(results));
    };
    pass(0, 12, 3);
    backend.copy_slot(0, 1);
    pass(12, 15, 0);
    backend.copy_slot(1, 0);
    pass(12, 13, 1);
    return results;
  }

  RandomTensors random;
  Program program;
  cpu::Processor processor{cpu::chosen_tier(), 1};
};

TEST_F(SplitBackendTest, EveryCutGivesTheSameBits) {
  const std::vector<float> expected = results_of(*on_cpu(program));
  ASSERT_EQ(expected.size(), 4 * kWidth);
  for (int cut = 0; cut < 5 * 4 * 2; ++cut) {
    const Division division(program, {cut / 8, cut / 2 % 4, cut % 2 == 1});
    const auto backend = make_backend(division, on_cpu(division.programs[kHost]), on_cpu(division.programs[kDevice]));
    EXPECT_EQ(results_of(*backend), expected) << cut;
  }
}

TEST_F(SplitBackendTest, ASideHoldsOnlyItsOwnCacheAndState) {
  const Division division(program, {.layers = 1});
  EXPECT_EQ(division.programs[kHost].page_bytes(false, {}), kPageTokens * 2 * kWidth * 2);
  EXPECT_EQ(division.programs[kDevice].page_bytes(false, {}), 0);
  EXPECT_EQ(division.programs[kHost].slot_bytes(), 0);
  EXPECT_FALSE(Division(program, {}).uses(kHost));
}

TEST_F(SplitBackendTest, ExpertsOnTheHostMoveOnlyTheirInputsAndResults) {
  std::vector<int> moved;
  for (const Segment& segment : Division(program, {.expert_layers = 1}).segments) {
    for (const Buffer& buffer : segment.inputs) moved.push_back(buffer.id);
  }
  EXPECT_EQ(moved, (std::vector{0, 2, 0}));
}

}  // namespace
}  // namespace quern::split
