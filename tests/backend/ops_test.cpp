// Holds each op of each tier against the reference back end.

#include <gtest/gtest.h>

#include <map>
#include <numeric>

#include "backend/cpu/cpu_backend.h"
#include "backend/reference/reference_backend.h"
#include "support/random_tensors.h"

namespace quern {
namespace {

constexpr int kTokens = 47;
/// What F32 sums of a few hundred terms may lose, relative to the root of the terms' summed squares.
constexpr float kRounding = 2e-5;
constexpr float kScoreScale = 0.7F;

/// What a prompt's attention may lose. It rounds values, at most 1 here, to 14 bits, and queries and keys to 2^-15 of
/// their length of sqrt(size / 3). An error in a score moves the result by at most half as much. Allow 4 sigma.
double word_rounding(int size) { return 0x1p-14 + 4 * kScoreScale * (size / 3.0) * 0x1p-15 * std::sqrt(2.0 / 12) / 2; }

/// What a prompt's product with F16 or BF16 may lose. It rounds weights and inputs, at most 1 here, to 2^-15 of their
/// slice's length of sqrt(size / 3). Allow 5 sigma.
double word_product_rounding(int columns) {
  return 5 * 0x1p-15 * std::sqrt(std::min(columns, 256) / 3.0) * std::sqrt(columns * 2.0 / 12 / 3);
}

std::optional<double> prompt_rounding(const Format& format, int columns) {
  return &format == &kF16 || &format == &kBF16 ? std::optional(word_product_rounding(columns)) : std::nullopt;
}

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

  /// A format's inputs hold these exactly: integers up to their largest code, with that peak in every 32, which are
  /// then scaled by a power of two.
  std::vector<float> exact_values(int width, const Format& format) {
    const std::map<const Format*, int> narrowed{{&kQ4_0, 120}, {&kQ4_1, 120}, {&kQ4_K, 120}, {&kQ5_0, 112},
                                                {&kQ5_1, 112}, {&kQ5_K, 112}, {&kMXFP4, 115}};
    const int peak = GetParam().name == "avx512" && narrowed.contains(&format) ? narrowed.at(&format) : 127;
    std::vector<float> values = random.values(width * kTokens);
    for (size_t i = 0; i < values.size(); ++i)
      values[i] = std::ldexp(i % 32 == 5 ? -peak : std::round(peak * values[i]), -7 - static_cast<int>(i / 32 % 8));
    return values;
  }

  /// `output` for `rows` positions, which are read `batch` at a time. Pages that have left the window are used again.
  std::vector<float> run(bool on_cpu, Buffer output, int rows, int batch, int threads = 3, int nodes = 1,
                         int64_t memory = INT64_MAX) const {
    Program whole = program;
    whole.ops.emplace_back(KeepOutputRows{{output}});
    whole.logits = output;
    Capacity capacity{batch, rows / kPageTokens + 1, (whole.window() + batch) / kPageTokens + 2, 2, formats};
    std::vector<int> pages(capacity.pages);
    std::iota(pages.rbegin(), pages.rend(), 0);
    std::vector<int> window_pages = pages;
    for (int& page : window_pages) page %= capacity.window_pages;
    capacity.memory = memory;
    cpu::Tier tier = GetParam();
    tier.adds_are_free = batch != 29;  // so that both kinds of kernel run on any CPU
    cpu::Processor processor(tier, threads, {nodes, [](int) {}, [](std::span<uint8_t>, int) {}});
    const auto backend =
        on_cpu ? cpu::make_backend(whole, capacity, processor) : make_reference_backend(whole, formats);
    std::vector<float> results;
    for (int first = 0; first < rows; first += batch) {
      std::vector<Row> some;
      for (int i = first; i < std::min(rows, first + batch); ++i)
        some.push_back({i * i % kTokens, i, pages.data(), true, window_pages.data(), 1});
      std::ranges::copy(backend->run(some), std::back_inserter(results));
    }
    return results;
  }

  /// Also expects the same bits for any number of threads and nodes, with no room for weights, and for any batch of up
  /// to 8 rows.
  void expect_like_reference(Buffer output, int rows, double tolerance, std::optional<double> prompt_tolerance = {}) {
    const std::vector<float> expected = run(false, output, rows, rows);
    const auto expect_near = [&](const std::vector<float>& got, double limit) {
      ASSERT_EQ(got.size(), size_t{1} * rows * output.width);
      for (size_t i = 0; i < got.size(); ++i)
        ASSERT_NEAR(got[i], expected[i], limit) << "row " << i / output.width << ", column " << i % output.width;
    };
    const std::vector<float> one_by_one = run(true, output, rows, 1, 1);
    expect_near(one_by_one, tolerance);
    for (const int batch : {2, 3, 4, 8})
      EXPECT_TRUE(run(true, output, rows, batch, 1 + batch % 2) == one_by_one) << "in batches of " << batch;
    const int few = std::min(rows, 9);
    for (const auto& [threads, nodes, memory] : {std::tuple(17, 1, INT64_MAX), {4, 2, INT64_MAX}, {2, 1, 0}}) {
      EXPECT_TRUE(std::ranges::equal(run(true, output, few, 8, threads, nodes, memory),
                                     std::span(one_by_one).first(few * output.width)))
          << threads << " threads";
    }
    for (const int batch : {29, rows}) {
      const std::vector<float> prompt = run(true, output, rows, batch);
      EXPECT_TRUE(prompt == (prompt_tolerance ? run(true, output, rows, batch, 1) : one_by_one))
          << "in batches of " << batch;
      if (prompt_tolerance) expect_near(prompt, *prompt_tolerance);
    }
    program = {};
  }

  /// Returns the op's output.
  Buffer add_attention(int heads, CacheLayer layer, float soft_cap = 0, const std::vector<float>& sinks = {}) {
    const Buffer queries = random_input(heads * layer.head_size);
    const Buffer output = program.add_buffer(queries.width);
    program.cache_layers = {{1, 8}, {1, 8, layer.window}, layer};
    program.ops.emplace_back(
        CacheStore{random_input(layer.heads * layer.head_size), random_input(layer.heads * layer.head_size), 2});
    program.ops.emplace_back(Attention{queries, output, 2, kScoreScale, soft_cap, sinks});
    return output;
  }

  Buffer add_delta_rule(int key_size, int value_size) {
    const DeltaRule rule{random_input(2 * 2 * key_size + 4 * value_size),
                         random_input(4),
                         random_input(4),
                         {-0.01F, -0.1F, -1, -30},
                         2,
                         key_size,
                         program.add_buffer(4 * value_size)};
    program.ops.emplace_back(rule);
    return rule.output;
  }

  Buffer add_experts(const Format& format, int count, int used) {
    Experts op{random_input(64),
               RmsNorm{random.values(64), 0.1F},
               random_input(count),
               used,
               {},
               Activation::kClampedSilu,
               random_input(40),
               true};
    const auto linear = [&](int columns, int rows) {
      return Linear{&random.matrix(format, columns, rows, 0.25), random.values(rows)};
    };
    for (int i = 0; i < count; ++i)
      op.experts.push_back({linear(64, 96), linear(64, 96), linear(96, 40), 1 - 0.1F * i});
    program.ops.emplace_back(op);
    return op.output;
  }

  CacheFormats formats;
  RandomTensors random;
  Program program;
};

TEST_P(OpsTest, MultipliesByEveryFormat) {
  for (const Format* format : kFormats) {
    SCOPED_TRACE(format->name);
    const int columns = format->block_weights == 256 ? 512 : 288;
    const Buffer x = input(exact_values(columns, *format));
    const Buffer y = random_input(75);
    program.ops.emplace_back(
        Matmul{x, {}, {{{&random.matrix(*format, columns, y.width), random.values(y.width)}, y, true}}});
    expect_like_reference(y, 35, kRounding * std::sqrt(columns / 32), prompt_rounding(*format, columns));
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
  const std::array mixed{&kQ4_K, &kF16, &kQ6_K, &kQ4_1};
  for (size_t checked = 0; checked < mixed.size(); ++checked) {
    Matmul op{input(exact_values(256, *mixed[checked]))};
    for (const Format* format : mixed)
      op.products.push_back({{&random.matrix(*format, 256, 33)}, program.add_buffer(33)});
    program.ops.emplace_back(op);
    expect_like_reference(op.products[checked].output, 9, kRounding * std::sqrt(8),
                          prompt_rounding(*mixed[checked], 256));
  }
}

TEST_P(OpsTest, MultipliesMoreRowsThanOneTaskTakes) {
  const Buffer x = input(exact_values(32, kQ4_0));
  const Buffer y = program.add_buffer(5);
  program.ops.emplace_back(Matmul{x, {}, {{{&random.matrix(kQ4_0, 32, y.width)}, y}}});
  expect_like_reference(y, 530, kRounding);
}

TEST_P(OpsTest, GatesANormalizedInput) {
  const Buffer x = random_input(51);
  const Buffer y = program.add_buffer(300);
  const auto linear = [&](const Format& format) {
    return Linear{&random.matrix(format, x.width, y.width), random.values(y.width)};
  };
  program.ops.emplace_back(GatedMatmul{x, RmsNorm{random.values(x.width), 0.1F}, linear(kF32), linear(kBF16), y});
  expect_like_reference(y, 14, kRounding * 10, word_product_rounding(51) * 10);  // Each factor is below 10.
}

TEST_P(OpsTest, GatesBlockFormats) {
  for (const Format* gate : {&kQ4_0, &kQ4_K}) {
    const Buffer x = input(exact_values(512, kQ4_0));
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

TEST_P(OpsTest, AppliesEachActivation) {
  for (const auto activation :
       {Activation::kIdentity, Activation::kSigmoid, Activation::kSilu, Activation::kGelu, Activation::kClampedSilu}) {
    for (const int gates : {1, 37}) {
      const Buffer values = random_input(37);
      const Gate op{random_input(gates), activation, values};
      for (const Buffer& buffer : {op.gates, values})
        program.ops.emplace_back(Normalize{.input = buffer, .output = buffer, .scale = 9});
      program.ops.emplace_back(op);
      expect_like_reference(values, 9, kRounding * 2);
    }
  }
}

TEST_P(OpsTest, CapsAProduct) {
  const Buffer x = random_input(50);
  const Buffer y = program.add_buffer(21);
  program.ops.emplace_back(Matmul{x, {}, {{.linear = {&random.matrix(kF32, 50, 21)}, .output = y, .soft_cap = 2}}});
  expect_like_reference(y, 9, kRounding);
}

TEST_P(OpsTest, NormalizesRunsOfEmbeddedColumns) {
  const Buffer both = program.add_buffer(64);
  const Buffer first = program.add_buffer(32);
  const Buffer second = program.add_buffer(32);
  program.ops = {Embed{&random.matrix(kQ4_0, 128, kTokens), both, 3, 32}, Deinterleave{both, 8, first, second},
                 Normalize{first, RmsNorm{random.values(16), 0.1F}, second, true, 0.5F}};
  expect_like_reference(second, 9, kRounding);
}

TEST_P(OpsTest, RoutesRowsToExperts) {
  expect_like_reference(add_experts(kF16, 7, 3), 40, kRounding * 10, word_product_rounding(96) * 10);
  expect_like_reference(add_experts(kF32, 2, 2), 520, kRounding * 10);
  // Each of 96 hidden values below 4 is off by up to half a byte's step, and meets a weight below 1/4. Allow 4 sigma.
  expect_like_reference(add_experts(kMXFP4, 7, 3), 40, 4 * (4.0 / 127) * std::sqrt(96.0 / 12 / 48));
}

TEST_P(OpsTest, RoutesToTheFirstOfEqualExperts) {
  const Buffer output = add_experts(kF32, 37, 5);
  std::vector<float> scores = random.values(37 * kTokens);
  for (float& score : scores) score = std::round(4 * score) - 9;
  Op op = program.ops.back();
  program.ops.pop_back();
  std::get<Experts>(op).scores = input(scores);
  program.ops.push_back(op);
  expect_like_reference(output, 20, kRounding * 10);
}

TEST_P(OpsTest, AttendsOverPagesAndSpans) {
  expect_like_reference(add_attention(2, {2, 128}), 70, kRounding, word_rounding(128));
  expect_like_reference(add_attention(7, {1, 20}), 270, kRounding, word_rounding(20));
  expect_like_reference(add_attention(4, {2, 16}), 530, kRounding, word_rounding(16));
}

TEST_P(OpsTest, AttendsAlikeWhenThreadsShareOutAGroupsHeads) {
  const Buffer output = add_attention(6, {1, 80, 300}, 0, {3, -1, 0, 1, 2, 4});
  for (const int batch : {7, 300}) EXPECT_TRUE(run(true, output, 600, batch, 17) == run(true, output, 600, batch, 1));
}

TEST_P(OpsTest, AttendsWithinAWindowWithSinksAndACap) {
  for (const int window : {1, 24, 270})
    expect_like_reference(add_attention(4, {2, 16, window}, 1.5F, {3, -1, 0, 90}), 600, kRounding, word_rounding(16));
}

TEST_P(OpsTest, AttendsFromEachCacheFormat) {
  for (const CacheFormats each : {CacheFormats{&kBF16, &kQ8_0}, CacheFormats{&kQ8_0, &kBF16}}) {
    formats = each;
    expect_like_reference(add_attention(4, {2, 80}), 100, kRounding, word_rounding(80));
  }
}

TEST_P(OpsTest, Convolves) {
  for (const int taps : {1, 3, 4}) {
    const Buffer x = random_input(300);
    program.ops.emplace_back(
        Convolution{x, random.values(taps * x.width), random.values(taps % 2 * x.width), taps == 4});
    expect_like_reference(x, 40, kRounding);
  }
}

TEST_P(OpsTest, AppliesTheDeltaRule) {
  expect_like_reference(add_delta_rule(128, 64), 45, kRounding, kRounding);
  expect_like_reference(add_delta_rule(10, 21), 45, kRounding, kRounding);
}

INSTANTIATE_TEST_SUITE_P(Tiers, OpsTest, testing::ValuesIn(cpu::usable_tiers()),
                         [](const auto& test) { return std::string(test.param.name); });

}  // namespace
}  // namespace quern
