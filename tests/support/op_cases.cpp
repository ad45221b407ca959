#include "support/op_cases.h"

#include <numeric>

#include "backend/reference/reference_backend.h"
#include "base/error.h"

namespace quern {
namespace {

std::optional<double> times(std::optional<double> rounding, double factor) {
  return rounding ? std::optional(*rounding * factor) : std::nullopt;
}

}  // namespace

std::vector<OpCases::Case> OpCases::all() {
  return {
      {"MultipliesByEveryFormat", &OpCases::multiplies_by_every_format},
      {"AnOutlierCoarsensOnlyItsOwn32Inputs", &OpCases::an_outlier_coarsens_only_its_own_32_inputs},
      {"ProductsOfMixedFormatsShareAnInput", &OpCases::products_of_mixed_formats_share_an_input},
      {"MultipliesMoreRowsThanOneTaskTakes", &OpCases::multiplies_more_rows_than_one_task_takes},
      {"GatesANormalizedInput", &OpCases::gates_a_normalized_input},
      {"GatesBlockFormats", &OpCases::gates_block_formats},
      {"EmbedsFromATableThatIsAlsoMultiplied", &OpCases::embeds_from_a_table_that_is_also_multiplied},
      {"PassesOnAnInputThatIsNotFinite", &OpCases::passes_on_an_input_that_is_not_finite},
      {"RotatesHeads", &OpCases::rotates_heads},
      {"AppliesEachActivation", &OpCases::applies_each_activation},
      {"CapsAProduct", &OpCases::caps_a_product},
      {"NormalizesRunsOfEmbeddedColumns", &OpCases::normalizes_runs_of_embedded_columns},
      {"RoutesRowsToExperts", &OpCases::routes_rows_to_experts},
      {"RoutesToTheFirstOfEqualExperts", &OpCases::routes_to_the_first_of_equal_experts},
      {"AttendsOverPagesAndSpans", &OpCases::attends_over_pages_and_spans},
      {"AttendsWithinAWindowWithSinksAndACap", &OpCases::attends_within_a_window_with_sinks_and_a_cap},
      {"AttendsFromEachCacheFormat", &OpCases::attends_from_each_cache_format},
      {"Convolves", &OpCases::convolves},
      {"AppliesTheDeltaRule", &OpCases::applies_the_delta_rule},
      {"MultipliesInputsBeyondTheRangeOfHalves", &OpCases::multiplies_inputs_beyond_the_range_of_halves},
      {"AttendsWithTheWidestHeads", &OpCases::attends_with_the_widest_heads},
      {"KeepsSequencesApart", &OpCases::keeps_sequences_apart},
  };
}

std::vector<float> OpCases::run(Buffer output, int rows, int batch, const MakeBackend& make) const {
  Program whole = program;
  whole.ops.emplace_back(KeepOutputRows{{output}});
  whole.logits = output;
  const Capacity capacity{batch, rows / kPageTokens + 1, (whole.window() + batch) / kPageTokens + 2, 2, formats};
  std::vector<int> pages(capacity.pages);
  std::iota(pages.rbegin(), pages.rend(), 0);
  std::vector<int> window_pages = pages;
  for (int& page : window_pages) page %= capacity.window_pages;
  const auto backend = make ? make(whole, capacity) : make_backend(whole, capacity);
  std::vector<float> results;
  for (int first = 0; first < rows; first += batch) {
    std::vector<Row> some;
    for (int i = first; i < std::min(rows, first + batch); ++i)
      some.push_back({i * i % kTokens, i, pages.data(), true, window_pages.data(), 1});
    std::ranges::copy(backend->run(some), std::back_inserter(results));
  }
  return results;
}

std::vector<float> OpCases::run_reference(Buffer output, int rows) const {
  return run(output, rows, rows,
             [&](const Program& whole, Capacity /*capacity*/) { return make_reference_backend(whole, formats); });
}

void OpCases::expect_near(std::span<const float> got, std::span<const float> expected, int width,
                          double tolerance) const {
  if (got.size() != expected.size() || got.empty())
    fail(subject, " gave ", got.size(), " values, not ", expected.size());
  for (size_t i = 0; i < got.size(); ++i) {
    if (!(std::abs(got[i] - expected[i]) <= tolerance))
      fail(subject, " row ", i / width, ", column ", i % width, " is ", got[i], ", not within ", tolerance, " of ",
           expected[i]);
  }
}

void OpCases::expect_like_reference(Buffer output, int rows, double tolerance, std::optional<double> prompt_tolerance) {
  check(output, rows, tolerance, prompt_tolerance);
  program = {};
}

Buffer OpCases::input(const std::vector<float>& values) {
  const auto width = static_cast<int>(values.size() / kTokens);
  const Buffer buffer = program.add_buffer(width);
  program.ops.emplace_back(Embed{&random.of(values, {width, kTokens}), buffer});
  return buffer;
}

/// A format's inputs hold these exactly: integers up to their largest code, with that peak in every 32, which are
/// then scaled by a power of two.
std::vector<float> OpCases::exact_values(int width, const Format& format) {
  const int peak = input_peak(format);
  std::vector<float> values = random.values(width * kTokens);
  for (size_t i = 0; i < values.size(); ++i)
    values[i] = std::ldexp(i % 32 == 5 ? -peak : std::round(peak * values[i]), -7 - static_cast<int>(i / 32 % 8));
  return values;
}

Buffer OpCases::add_attention(int heads, CacheLayer layer, float soft_cap, const std::vector<float>& sinks) {
  const Buffer queries = random_input(heads * layer.head_size);
  const Buffer output = program.add_buffer(queries.width);
  program.cache_layers = {{1, 8}, {1, 8, layer.window}, layer};
  program.ops.emplace_back(
      CacheStore{random_input(layer.heads * layer.head_size), random_input(layer.heads * layer.head_size), 2});
  program.ops.emplace_back(Attention{queries, output, 2, kScoreScale, soft_cap, sinks});
  return output;
}

Buffer OpCases::add_delta_rule(int key_size, int value_size) {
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

Buffer OpCases::add_experts(const Format& format, int count, int used) {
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
  for (int i = 0; i < count; ++i) op.experts.push_back({linear(64, 96), linear(64, 96), linear(96, 40), 1 - 0.1F * i});
  program.ops.emplace_back(op);
  return op.output;
}

void OpCases::multiplies_by_every_format() {
  for (const Format* format : kFormats) {
    subject = format->name;
    const int columns = format->block_weights == 256 ? 512 : 288;
    const Buffer x = input(exact_values(columns, *format));
    const Buffer y = random_input(75);
    program.ops.emplace_back(
        Matmul{x, {}, {{{&random.matrix(*format, columns, y.width), random.values(y.width)}, y, true}}});
    expect_like_reference(y, 35, kRounding * std::sqrt(columns / 32), product_rounding(*format, columns));
  }
}

void OpCases::an_outlier_coarsens_only_its_own_32_inputs() {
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

void OpCases::products_of_mixed_formats_share_an_input() {
  const std::array mixed{&kQ4_K, &kF16, &kQ6_K, &kQ4_1};
  for (size_t checked = 0; checked < mixed.size(); ++checked) {
    Matmul op{input(exact_values(256, *mixed[checked]))};
    for (const Format* format : mixed)
      op.products.push_back({{&random.matrix(*format, 256, 33)}, program.add_buffer(33)});
    program.ops.emplace_back(op);
    expect_like_reference(op.products[checked].output, 9, kRounding * std::sqrt(8),
                          product_rounding(*mixed[checked], 256));
  }
}

void OpCases::multiplies_more_rows_than_one_task_takes() {
  const Buffer x = input(exact_values(32, kQ4_0));
  const Buffer y = program.add_buffer(5);
  program.ops.emplace_back(Matmul{x, {}, {{{&random.matrix(kQ4_0, 32, y.width)}, y}}});
  expect_like_reference(y, 530, kRounding, product_rounding(kQ4_0, 32));
  const Buffer again = input(exact_values(32, kQ4_0));
  const Buffer wide = program.add_buffer(1000);
  program.ops.emplace_back(Matmul{again, {}, {{{&random.matrix(kQ4_0, 32, wide.width)}, wide}}});
  expect_like_reference(wide, 120, kRounding, product_rounding(kQ4_0, 32));
}

void OpCases::gates_a_normalized_input() {
  const Buffer x = random_input(51);
  const Buffer y = program.add_buffer(300);
  const auto linear = [&](const Format& format) {
    return Linear{&random.matrix(format, x.width, y.width), random.values(y.width)};
  };
  program.ops.emplace_back(GatedMatmul{x, RmsNorm{random.values(x.width), 0.1F}, linear(kF32), linear(kBF16), y});
  expect_like_reference(y, 40, kRounding * 10, times(product_rounding(kBF16, 51), 10));  // Each factor is below 10.
}

void OpCases::gates_block_formats() {
  for (const Format* gate : {&kQ4_0, &kQ4_K}) {
    const Buffer x = input(exact_values(512, kQ4_0));
    const Buffer y = program.add_buffer(100);
    program.ops.emplace_back(
        GatedMatmul{x, {}, {&random.matrix(*gate, x.width, y.width)}, {&random.matrix(kQ4_0, x.width, y.width)}, y});
    expect_like_reference(y, 40, kRounding * 4 * 10, times(product_rounding(kQ4_0, 512), 10));
  }
}

void OpCases::embeds_from_a_table_that_is_also_multiplied() {
  for (const Format* format : kFormats) {
    subject = format->name;
    const Tensor& table = random.matrix(*format, format->block_weights == 256 ? 512 : 288, kTokens);
    const Buffer x = program.add_buffer(static_cast<int>(table.columns()));
    program.ops = {Embed{&table, x}, Matmul{x, {}, {{{&table}, program.add_buffer(kTokens)}}}};
    expect_like_reference(x, 24, 0);
  }
}

void OpCases::passes_on_an_input_that_is_not_finite() {
  std::vector<float> values = random.values(64 * kTokens);
  values[40] = INFINITY;
  const Buffer x = input(values);
  const Buffer y = program.add_buffer(1);
  program.ops.emplace_back(Matmul{x, {}, {{{&random.matrix(kQ4_0, 64, 1)}, y}}});
  for (const int rows : {2, 40}) {
    const std::vector<float> got = run(y, rows, rows);
    if (std::isfinite(got[0]) || !std::isfinite(got[1]))
      fail("an infinity and a finite row gave ", got[0], " and ", got[1]);
  }
}

void OpCases::rotates_heads() {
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

void OpCases::applies_each_activation() {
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

void OpCases::caps_a_product() {
  const Buffer x = random_input(50);
  const Buffer y = program.add_buffer(21);
  program.ops.emplace_back(Matmul{x, {}, {{.linear = {&random.matrix(kF32, 50, 21)}, .output = y, .soft_cap = 2}}});
  expect_like_reference(y, 9, kRounding);
}

void OpCases::normalizes_runs_of_embedded_columns() {
  const Buffer both = program.add_buffer(64);
  const Buffer first = program.add_buffer(32);
  const Buffer second = program.add_buffer(32);
  program.ops = {Embed{&random.matrix(kQ4_0, 128, kTokens), both, 3, 32}, Deinterleave{both, 8, first, second},
                 Normalize{first, RmsNorm{random.values(16), 0.1F}, second, true, 0.5F}};
  expect_like_reference(second, 9, kRounding);
}

void OpCases::routes_rows_to_experts() {
  expect_like_reference(add_experts(kF16, 7, 3), 40, kRounding * 10, times(product_rounding(kF16, 96), 10));
  expect_like_reference(add_experts(kF32, 2, 2), 520, kRounding * 10);
  // Each of 96 hidden values below 4 is off by up to half a byte's step, and meets a weight below 1/4. Allow 4 sigma.
  expect_like_reference(add_experts(kMXFP4, 7, 3), 40, 4 * (4.0 / 127) * std::sqrt(96.0 / 12 / 48));
}

void OpCases::routes_to_the_first_of_equal_experts() {
  const Buffer output = add_experts(kF32, 37, 5);
  std::vector<float> scores = random.values(37 * kTokens);
  for (float& score : scores) score = std::round(4 * score) - 9;
  Op op = program.ops.back();
  program.ops.pop_back();
  std::get<Experts>(op).scores = input(scores);
  program.ops.push_back(op);
  expect_like_reference(output, 20, kRounding * 10);
}

void OpCases::attends_over_pages_and_spans() {
  expect_like_reference(add_attention(2, {2, 128}), 70, kRounding, attention_rounding(128));
  expect_like_reference(add_attention(7, {1, 20}), 270, kRounding, attention_rounding(20));
  expect_like_reference(add_attention(4, {2, 16}), 530, kRounding, attention_rounding(16));
}

void OpCases::attends_within_a_window_with_sinks_and_a_cap() {
  for (const int window : {1, 24, 270})
    expect_like_reference(add_attention(4, {2, 16, window}, 1.5F, {3, -1, 0, 90}), 600, kRounding,
                          attention_rounding(16));
}

void OpCases::attends_from_each_cache_format() {
  for (const CacheFormats each : {CacheFormats{&kBF16, &kQ8_0}, CacheFormats{&kQ8_0, &kBF16}}) {
    formats = each;
    expect_like_reference(add_attention(4, {2, 80}), 100, kRounding, attention_rounding(80));
  }
}

void OpCases::convolves() {
  for (const int taps : {1, 3, 4}) {
    const Buffer x = random_input(300);
    program.ops.emplace_back(
        Convolution{x, random.values(taps * x.width), random.values(taps % 2 * x.width), taps == 4});
    expect_like_reference(x, 40, kRounding);
  }
}

void OpCases::applies_the_delta_rule() {
  expect_like_reference(add_delta_rule(128, 64), 45, kRounding, kRounding);
  expect_like_reference(add_delta_rule(10, 21), 45, kRounding, kRounding);
}

void OpCases::multiplies_inputs_beyond_the_range_of_halves() {
  constexpr float kHuge = 0x1p30F;
  const Buffer x = input(exact_values(64, kQ4_0));
  const Buffer y = program.add_buffer(150);
  program.ops.emplace_back(Normalize{.input = x, .output = x, .scale = kHuge});
  program.ops.emplace_back(Matmul{x, {}, {{{&random.matrix(kQ4_0, 64, y.width)}, y}}});
  expect_like_reference(y, 100, kRounding * kHuge, times(product_rounding(kQ4_0, 64), kHuge));
}

void OpCases::attends_with_the_widest_heads() {
  expect_like_reference(add_attention(2, {1, 256}), 70, kRounding * 2, attention_rounding(256));
  expect_like_reference(add_attention(4, {1, 1024}), 12, kRounding * 4, attention_rounding(1024));
}

/// Prompts and single rows share passes, only some rows want logits, and one sequence goes back to a copy of its slot.
void OpCases::keeps_sequences_apart() {
  constexpr int kSize = 32;
  const Buffer output = add_attention(4, {2, kSize, 70});
  const Op attention = program.ops.back();
  program.ops.pop_back();
  const Buffer recalled = add_delta_rule(16, kSize);
  program.ops.emplace_back(Convolution{recalled, random.values(3 * recalled.width), {}, false});
  program.ops.emplace_back(KeepOutputRows{program.buffers});
  program.ops.push_back(attention);
  program.ops.emplace_back(Normalize{.input = recalled, .output = output, .accumulate = true});
  program.logits = output;

  const auto results_of = [](Backend& backend) {
    constexpr int kPages[3][3] = {{4, 0, 7}, {8, 2, 5}, {1, 6, 3}};
    std::vector<float> results;
    const auto pass = [&](const std::vector<std::array<int, 4>>& runs) {
      std::vector<Row> rows;
      for (const auto& [slot, first, end, outputs] : runs) {
        for (int i = first; i < end; ++i)
          rows.push_back({(i + 5 * slot) % kTokens, i, kPages[slot], i >= end - outputs, kPages[2 - slot], slot});
      }
      std::ranges::copy(backend.run(rows), std::back_inserter(results));
    };
    pass({{0, 0, 3, 1}, {1, 0, 70, 12}, {2, 0, 20, 0}});
    backend.copy_slot(2, 3);
    pass({{2, 20, 30, 0}});
    backend.copy_slot(3, 2);
    pass({{2, 20, 22, 2}, {0, 3, 90, 80}, {1, 70, 71, 1}});
    for (int i = 0; i < 2; ++i) pass({{0, 90 + i, 91 + i, 1}, {1, 71 + i, 72 + i, 1}});
    pass({{1, 0, 1, 1}});
    for (const int page : {0, 1}) backend.copy_page(true, kPages[2][page], kPages[1][page]);
    backend.copy_slot(0, 1);
    pass({{1, 92, 93, 1}});
    return results;
  };
  expect_near(results_of(*make_backend(program, {100, 9, 9, 4})), results_of(*make_reference_backend(program)),
              output.width, attention_rounding(kSize) + kRounding);
}

}  // namespace quern
