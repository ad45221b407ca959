// Holds each op of each tier against the reference back end.

#include <gtest/gtest.h>

#include <numeric>

#include "backend/cpu/cpu_backend.h"
#include "backend/reference/reference_backend.h"
#include "support/random_tensors.h"

namespace quern {
namespace {

constexpr int kTokens = 47;
/// What F32 sums of a few hundred terms may lose, relative to the root of the terms' summed squares.
constexpr float kRounding = 2e-5;

class OpsTest : public testing::TestWithParam<cpu::Tier> {
 protected:
  /// A buffer that holds a row of `values` for each token.
  Buffer input(const std::vector<float>& values) {
    const auto width = static_cast<int>(values.size() / kTokens);
    const Buffer buffer = program.add_buffer(width);
    program.ops.emplace_back(Embed{&random.of(values, {width, kTokens}), buffer});
    return buffer;
  }
  Buffer random_input(int width) { return input(random.values(width * kTokens)); }

  /// Bytes hold these exactly: integers up to 127, with that peak in every 32, which are then scaled by a power of two.
  std::vector<float> exact_values(int width) {
    std::vector<float> values = random.values(width * kTokens);
    for (size_t i = 0; i < values.size(); ++i)
      values[i] = std::ldexp(i % 32 == 5 ? -127 : std::round(127 * values[i]), -7 - static_cast<int>(i / 32 % 8));
    return values;
  }

  /// `output` for `rows` positions, which are read `batch` at a time.
  std::vector<float> run(bool on_cpu, Buffer output, int rows, int batch, int threads = 3) const {
    Program whole = program;
    whole.ops.emplace_back(KeepOutputRows{output});
    whole.logits = output;
    std::vector<int> pages(rows / kPageTokens + 1);
    std::iota(pages.rbegin(), pages.rend(), 0);
    const auto backend = on_cpu ? cpu::make_backend(whole, {batch, static_cast<int>(pages.size())}, GetParam(), threads)
                                : make_reference_backend(whole);
    std::vector<float> results;
    for (int first = 0; first < rows; first += batch) {
      std::vector<Row> some;
      for (int i = first; i < std::min(rows, first + batch); ++i)
        some.push_back({i * i % kTokens, i, pages.data(), true});
      std::ranges::copy(backend->run(some), std::back_inserter(results));
    }
    return results;
  }

  /// Also expects the same bits for any batch size and thread count.
  void expect_like_reference(Buffer output, int rows, double tolerance) {
    const std::vector<float> expected = run(false, output, rows, rows);
    const std::vector<float> got = run(true, output, rows, rows);
    ASSERT_EQ(got.size(), size_t{1} * rows * output.width);
    for (size_t i = 0; i < got.size(); ++i)
      ASSERT_NEAR(got[i], expected[i], tolerance) << "row " << i / output.width << ", column " << i % output.width;
    for (const int batch : {1, 2, 3, 4, 7, 29})
      ASSERT_TRUE(run(true, output, rows, batch, 1 + batch % 2) == got) << "in batches of " << batch;
    program = {};
  }

  RandomTensors random;
  Program program;
};

TEST_P(OpsTest, MultipliesByEveryFormat) {
  for (const Format* format : kFormats) {
    SCOPED_TRACE(format->name);
    const int columns = format->block_weights == 256 ? 512 : 288;
    const Buffer x = input(exact_values(columns));
    const Buffer y = random_input(75);
    program.ops.emplace_back(
        Matmul{x, {}, {{{&random.matrix(*format, columns, y.width), random.values(y.width)}, y, true}}});
    expect_like_reference(y, 35, kRounding * std::sqrt(columns / 32));
  }
}

TEST_P(OpsTest, AnOutlierCoarsensOnlyItsOwn32Inputs) {
  std::vector<float> values = random.values(256 * kTokens);
  for (size_t i = 0; i < values.size(); i += 256) values[i] = 60;
  const Buffer x = input(values);
  const Buffer y = program.add_buffer(16);
  std::vector<uint8_t> bytes(kQ8_0.bytes(256 * y.width));
  Tensor weights = random.matrix(kQ8_0, 256, y.width);
  std::copy_n(weights.data, bytes.size(), bytes.begin());
  for (int row = 0; row < y.width; ++row) std::fill_n(&bytes[row * weights.row_bytes()], kQ8_0.block_bytes, 0);
  weights.data = bytes.data();
  program.ops.emplace_back(Matmul{x, {}, {{{&weights}, y}}});
  // Steps of at most 2/127 leave each input a uniform error, and weights have a mean square below 1/3. Allow 4 sigma.
  expect_like_reference(y, 8, 4 * (2.0 / 127) * std::sqrt(224.0 / 12 / 3));
}

TEST_P(OpsTest, ProductsOfMixedFormatsShareAnInput) {
  for (size_t checked = 0; checked < 4; ++checked) {
    Matmul op{input(exact_values(256))};
    for (const Format* format : {&kQ4_K, &kF16, &kQ6_K, &kQ5_K})
      op.products.push_back({{&random.matrix(*format, 256, 33)}, program.add_buffer(33)});
    program.ops.emplace_back(op);
    expect_like_reference(op.products[checked].output, 9, kRounding * std::sqrt(8));
  }
}

TEST_P(OpsTest, MultipliesMoreRowsThanOneTaskTakes) {
  const Buffer x = input(exact_values(32));
  const Buffer y = program.add_buffer(5);
  program.ops.emplace_back(Matmul{x, {}, {{{&random.matrix(kQ4_0, 32, y.width)}, y}}});
  expect_like_reference(y, 530, kRounding);
}

TEST_P(OpsTest, GatesANormalizedInput) {
  const Buffer x = random_input(50);
  const Buffer y = program.add_buffer(300);
  const auto linear = [&](const Format& format) {
    return Linear{&random.matrix(format, x.width, y.width), random.values(y.width)};
  };
  program.ops.emplace_back(GatedMatmul{x, RmsNorm{random.values(x.width), 0.1F}, linear(kF32), linear(kBF16), y});
  expect_like_reference(y, 14, kRounding * 10);  // Each factor is below 10.
}

TEST_P(OpsTest, GatesBlockFormats) {
  for (const Format* gate : {&kQ4_0, &kQ4_K}) {
    const Buffer x = input(exact_values(512));
    const Buffer y = program.add_buffer(100);
    program.ops.emplace_back(
        GatedMatmul{x, {}, {&random.matrix(*gate, x.width, y.width)}, {&random.matrix(kQ4_0, x.width, y.width)}, y});
    expect_like_reference(y, 14, kRounding * 4 * 10);
  }
}

TEST_P(OpsTest, EmbedsFromATableThatIsAlsoMultiplied) {
  for (const Format* format : kFormats) {
    SCOPED_TRACE(format->name);
    const Tensor& table = random.matrix(*format, format->block_weights == 256 ? 512 : 288, kTokens);
    const Buffer x = program.add_buffer(static_cast<int>(table.columns()));
    program.ops = {Embed{&table, x}, Matmul{x, {}, {{{&table}, program.add_buffer(kTokens)}}}};
    expect_like_reference(x, 24, 0);
  }
}

TEST_P(OpsTest, PassesOnAnInputThatIsNotFinite) {
  std::vector<float> values = random.values(64 * kTokens);
  values[40] = INFINITY;
  const Buffer x = input(values);
  const Buffer y = program.add_buffer(1);
  program.ops.emplace_back(Matmul{x, {}, {{{&random.matrix(kQ4_0, 64, 1)}, y}}});
  const std::vector<float> got = run(true, y, 2, 2);
  EXPECT_FALSE(std::isfinite(got[0]));
  EXPECT_TRUE(std::isfinite(got[1]));
}

TEST_P(OpsTest, RotatesHeads) {
  for (const auto pairing : {Rotation::Pairing::kAdjacent, Rotation::Pairing::kHalves}) {
    for (const auto& [head_size, pairs] : {std::pair(64, 32), {50, 19}}) {
      const Buffer heads = random_input(3 * head_size);
      const std::vector<float> frequencies = random.values(pairs);
      program.rotations.push_back({pairing, {frequencies.begin(), frequencies.end()}, 1.25F});
      program.ops.emplace_back(
          Rope{{{random_input(head_size)}, {heads, RmsNorm{random.values(head_size), 1e-3F}}}, head_size, 0});
      expect_like_reference(heads, 20, kRounding);
    }
  }
}

TEST_P(OpsTest, AttendsOverPagesAndSpans) {
  for (const auto& [heads, cached_heads, size, rows] : {std::tuple(2, 2, 128, 70), {7, 1, 20, 270}, {4, 2, 16, 530}}) {
    const Buffer queries = random_input(heads * size);
    const Buffer output = program.add_buffer(heads * size);
    program.cache_layers = {{1, 8}, {cached_heads, size}};
    program.ops.emplace_back(CacheStore{random_input(cached_heads * size), random_input(cached_heads * size), 1});
    program.ops.emplace_back(Attention{queries, output, 1, 0.7F});
    expect_like_reference(output, rows, kRounding);
  }
}

TEST_P(OpsTest, KeepsSequencesInOneBatchApart) {
  const Buffer x = random_input(32);
  const Buffer output = program.add_buffer(32);
  program.cache_layers = {{2, 16}};
  program.ops.insert(program.ops.end(), {CacheStore{x, x, 0}, KeepOutputRows{x}, Attention{x, output, 0, 1}});
  program.logits = output;
  const int pages[] = {0, 1};
  const std::vector<Row> rows{{1, 0, pages, false},
                              {2, 1, pages, true},
                              {3, 0, pages + 1, true},
                              {4, 1, pages + 1, false},
                              {5, 2, pages + 1, true}};
  const auto reference = make_reference_backend(program);
  const auto backend = cpu::make_backend(program, {5, 2}, GetParam(), 2);
  const std::span<float> expected = reference->run(rows);
  const std::span<float> got = backend->run(rows);
  ASSERT_EQ(got.size(), 3 * 32);
  for (size_t i = 0; i < got.size(); ++i) EXPECT_NEAR(got[i], expected[i], kRounding);
}

INSTANTIATE_TEST_SUITE_P(Tiers, OpsTest, testing::ValuesIn(cpu::usable_tiers()),
                         [](const auto& test) { return std::string(test.param.name); });

}  // namespace
}  // namespace quern
