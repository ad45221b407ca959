#include "engine/generation/sampler.h"

#include <cmath>

#include "support/expect_error.h"

namespace quern {
namespace {

constexpr int kDraws = 5000;

Sampling plain() { return {.top_k = 0, .top_p = 1, .min_p = 0, .temperature = 1, .seed = 1}; }

Sampler make_sampler(const Sampling& settings) {
  static cpu::Processor processor(cpu::chosen_tier(), 1);
  return {settings, 16, processor};
}

Token pick(const Sampling& settings, std::vector<float> logits, const std::vector<Token>& history = {}) {
  return make_sampler(settings).pick(logits, history);
}

/// Draws from tokens with probabilities 0.1, 0.4, 0.2 and 0.3, and expects these weights within 4 sigma. They lie
/// `spacing` apart, among tokens that are impossible or as good as that.
void expect_spaced_weights(const Sampling& settings, const std::vector<double>& weights, int spacing) {
  Sampler sampler = make_sampler(settings);
  std::vector<float> logits(3 * spacing + 1, -200);
  for (int i = 0; i < spacing; i += 2) logits[i] = -INFINITY;
  for (int i = 0; i < 4; ++i) logits[i * spacing] = std::log(std::array{1.0F, 4.0F, 2.0F, 3.0F}[i]);
  std::vector<int> counts(weights.size());
  for (int i = 0; i < kDraws; ++i) {
    const Token token = sampler.pick(logits, {});
    ASSERT_EQ(token % spacing, 0);
    ++counts[token / spacing];
  }
  for (size_t token = 0; token < weights.size(); ++token) {
    const double share = weights[token] / std::reduce(weights.begin(), weights.end());
    EXPECT_NEAR(counts[token], kDraws * share, 4 * std::sqrt(kDraws * share * (1 - share))) << "token " << token;
  }
}

void expect_weights(const Sampling& settings, const std::vector<double>& weights) {
  for (const int spacing : {1, 201}) expect_spaced_weights(settings, weights, spacing);
}

template <class T, class Value>
Sampling with(T Sampling::* field, Value value, Sampling settings = plain()) {
  settings.*field = value;
  return settings;
}

TEST(Sampler, FollowsTheDistribution) { expect_weights(plain(), {1, 4, 2, 3}); }
TEST(Sampler, AppliesTemperature) { expect_weights(with(&Sampling::temperature, 0.5F), {1, 16, 4, 9}); }
TEST(Sampler, AppliesTopK) { expect_weights(with(&Sampling::top_k, 2), {0, 4, 0, 3}); }
TEST(Sampler, AppliesMinP) { expect_weights(with(&Sampling::min_p, 0.4F), {0, 4, 2, 3}); }

TEST(Sampler, TopPKeepsTheTokenThatCrossesIt) {
  expect_weights(with(&Sampling::top_p, 0.75F), {0, 4, 2, 3});
  expect_weights(with(&Sampling::top_p, 0.0F), {0, 1, 0, 0});
}

TEST(Sampler, TopPComesAfterTopKAndBeforeMinPAndTemperature) {
  expect_weights(with(&Sampling::top_p, 0.75F, with(&Sampling::top_k, 3)), {0, 4, 0, 3});
  expect_weights(with(&Sampling::top_p, 0.5F, with(&Sampling::min_p, 0.6F)), {0, 4, 0, 3});
  expect_weights(with(&Sampling::top_p, 0.5F, with(&Sampling::temperature, 0.5F)), {0, 16, 0, 9});
}

TEST(Sampler, GreedyTakesTheFirstOfTheLikeliest) { EXPECT_EQ(pick({.temperature = 0}, {1, -INFINITY, 5, 2, 5, 3}), 2); }

TEST(Sampler, PenalizesRecentTokens) {
  EXPECT_EQ(pick({.repeat_penalty = 2, .temperature = 0}, {3, 2}, {0}), 1);
  EXPECT_EQ(pick({.repeat_penalty = 2, .temperature = 0}, {-2, -3}, {0}), 1);
  EXPECT_EQ(pick({.repeat_penalty = 2, .temperature = 0}, {5, 2}, {0, 0}), 0);
  EXPECT_EQ(pick({.presence_penalty = 2, .temperature = 0}, {5, 2}, {0, 0}), 0);
  EXPECT_EQ(pick({.presence_penalty = 4, .temperature = 0}, {5, 2}, {0}), 1);
  EXPECT_EQ(pick({.frequency_penalty = 2, .temperature = 0}, {5, 2}, {0, 0}), 1);
  EXPECT_EQ(pick({.repeat_last_n = 1, .presence_penalty = 4, .temperature = 0}, {5, 2, 0}, {0, 2}), 0);
}

TEST(Sampler, ASeedRepeatsItself) {
  const std::vector<float> flat(5000);
  EXPECT_EQ(pick(plain(), flat), pick(plain(), flat));
  EXPECT_NE(pick(plain(), flat), pick(with(&Sampling::seed, 2), flat));
}

TEST(Sampler, RefusesBadSettingsAndLogits) {
  EXPECT_ERROR(make_sampler({.top_p = 2}), "top-p must be 0 to 1, not 2");
  EXPECT_ERROR(make_sampler({.temperature = NAN}), "temperature");
  EXPECT_ERROR(pick({.temperature = 0}, {9, 1, 1, NAN}), "logit of nan");
  EXPECT_ERROR(pick(plain(), {9, INFINITY}), "logit of inf");
  EXPECT_ERROR(pick(plain(), {-INFINITY, -INFINITY}), "no token");
}

}  // namespace
}  // namespace quern
