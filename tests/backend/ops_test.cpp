// Holds each op of each CPU tier against the reference back end.

#include <gtest/gtest.h>

#include <map>

#include "backend/cpu/cpu_backend.h"
#include "support/op_cases.h"

namespace quern {
namespace {

class CpuOps final : public OpCases {
 public:
  explicit CpuOps(const cpu::Tier& tier) : tier_(tier) {}

  void attends_alike_when_threads_share_out_a_groups_heads() {
    const Buffer output = add_attention(6, {1, 80, 300}, 0, {3, -1, 0, 1, 2, 4});
    for (const int batch : {7, 300}) EXPECT_TRUE(run_on(output, 600, batch, 17) == run_on(output, 600, batch, 1));
  }

 private:
  std::unique_ptr<Backend> make_backend(const Program& whole, Capacity capacity) const override {
    return cpu::make_backend(whole, capacity, processor_);
  }

  int input_peak(const Format& format) const override {
    const std::map<const Format*, int> narrowed{{&kQ4_0, 120}, {&kQ4_1, 120}, {&kQ4_K, 120}, {&kQ5_0, 112},
                                                {&kQ5_1, 112}, {&kQ5_K, 112}, {&kMXFP4, 115}};
    return tier_.name == "avx512" && narrowed.contains(&format) ? narrowed.at(&format) : 127;
  }

  /// F16 and BF16 weights and their inputs are rounded to 2^-15 of their slice's length of sqrt(size / 3). Allow 5
  /// sigma.
  std::optional<double> product_rounding(const Format& format, int columns) const override {
    if (&format != &kF16 && &format != &kBF16) return std::nullopt;
    return 5 * 0x1p-15 * std::sqrt(std::min(columns, 256) / 3.0) * std::sqrt(columns * 2.0 / 12 / 3);
  }

  /// Values are rounded to 14 bits, and queries and keys to 2^-15 of their length of sqrt(size / 3). An error in a
  /// score moves the result by at most half as much. Allow 4 sigma.
  double attention_rounding(int size) const override {
    return 0x1p-14 + 4 * kScoreScale * (size / 3.0) * 0x1p-15 * std::sqrt(2.0 / 12) / 2;
  }

  std::vector<float> run_on(Buffer output, int rows, int batch, int threads = 3, int nodes = 1,
                            int64_t memory = INT64_MAX) const {
    cpu::Tier tier = tier_;
    tier.adds_are_free = batch != 29;  // so that both kinds of kernel run on any CPU
    cpu::Processor processor(tier, threads, {nodes, [](int) {}, [](std::span<uint8_t>, int) {}});
    return run(output, rows, batch, [&](const Program& whole, Capacity capacity) {
      capacity.memory = memory;
      return cpu::make_backend(whole, capacity, processor);
    });
  }

  /// Also expects the same bits for any number of threads and nodes, with no room for weights, and for any batch of up
  /// to 8 rows.
  void check(Buffer output, int rows, double tolerance, std::optional<double> prompt_tolerance) const override {
    SCOPED_TRACE(subject);
    const std::vector<float> expected = run_reference(output, rows);
    const std::vector<float> one_by_one = run_on(output, rows, 1, 1);
    expect_near(one_by_one, expected, output.width, tolerance);
    for (const int batch : {2, 3, 4, 8})
      EXPECT_TRUE(run_on(output, rows, batch, 1 + batch % 2) == one_by_one) << "in batches of " << batch;
    const int few = std::min(rows, 9);
    for (const auto& [threads, nodes, memory] : {std::tuple(17, 1, INT64_MAX), {4, 2, INT64_MAX}, {2, 1, 0}}) {
      EXPECT_TRUE(std::ranges::equal(run_on(output, few, 8, threads, nodes, memory),
                                     std::span(one_by_one).first(few * output.width)))
          << threads << " threads";
    }
    for (const int batch : {29, rows}) {
      const std::vector<float> prompt = run_on(output, rows, batch);
      EXPECT_TRUE(prompt == (prompt_tolerance ? run_on(output, rows, batch, 1) : one_by_one))
          << "in batches of " << batch;
      if (prompt_tolerance) expect_near(prompt, expected, output.width, *prompt_tolerance);
    }
  }

  cpu::Tier tier_;
  mutable cpu::Processor processor_{tier_, 3};
};

class OpsTest : public testing::TestWithParam<std::tuple<OpCases::Case, cpu::Tier>> {};

TEST_P(OpsTest, MatchesTheReference) {
  const auto& [each, tier] = GetParam();
  (CpuOps(tier).*each.run)();
}

INSTANTIATE_TEST_SUITE_P(Tiers, OpsTest,
                         testing::Combine(testing::ValuesIn(OpCases::all()), testing::ValuesIn(cpu::usable_tiers())),
                         [](const auto& test) {
                           return std::string(std::get<0>(test.param).name) + "_" +
                                  std::string(std::get<1>(test.param).name);
                         });

class ThreadsTest : public testing::TestWithParam<cpu::Tier> {};

TEST_P(ThreadsTest, AttendAlikeWhenTheyShareOutAGroupsHeads) {
  CpuOps(GetParam()).attends_alike_when_threads_share_out_a_groups_heads();
}

INSTANTIATE_TEST_SUITE_P(Tiers, ThreadsTest, testing::ValuesIn(cpu::usable_tiers()),
                         [](const auto& test) { return std::string(test.param.name); });

}  // namespace
}  // namespace quern
