#include "engine/sampler.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/error.h"

namespace quern {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();

void require(bool holds, const char* name, const char* range, float value) {
  if (!holds || !std::isfinite(value)) fail(name, " must be ", range, ", not ", value);
}

}  // namespace

Sampler::Sampler(const Sampling& settings)
    : settings_(settings), random_(settings.seed ? *settings.seed : std::random_device()()) {
  require(settings.repeat_last_n >= -1, "repeat-last-n", "-1 or more", settings.repeat_last_n);
  require(settings.repeat_penalty > 0, "the repeat penalty", "above 0", settings.repeat_penalty);
  require(true, "the presence penalty", "a number", settings.presence_penalty);
  require(true, "the frequency penalty", "a number", settings.frequency_penalty);
  require(settings.top_p >= 0 && settings.top_p <= 1, "top-p", "0 to 1", settings.top_p);
  require(settings.min_p >= 0 && settings.min_p <= 1, "min-p", "0 to 1", settings.min_p);
  require(settings.temperature >= 0, "the temperature", "0 or more", settings.temperature);
}

Token Sampler::pick(std::span<float> logits, std::span<const Token> history) {
  penalize(logits, history);
  keep_top_k(logits, settings_.temperature == 0 ? 1 : settings_.top_k > 0 ? settings_.top_k : logits.size());
  const auto likeliest = std::min_element(candidates_.begin(), candidates_.end());
  if (likeliest == candidates_.end()) fail("the model leaves no token to pick");
  const float highest = likeliest->logit;
  keep_top_p_and_min_p(highest);
  return draw(highest);
}

void Sampler::penalize(std::span<float> logits, std::span<const Token> history) {
  if (settings_.repeat_last_n >= 0) history = history.last(std::min<size_t>(history.size(), settings_.repeat_last_n));
  recent_.assign(history.begin(), history.end());
  std::sort(recent_.begin(), recent_.end());
  for (auto first = recent_.begin(), end = first; first != recent_.end(); first = end) {
    end = std::upper_bound(first, recent_.end(), *first);
    float& logit = logits[*first];
    logit = logit > 0 ? logit / settings_.repeat_penalty : logit * settings_.repeat_penalty;
    logit -= settings_.presence_penalty + settings_.frequency_penalty * (end - first);
  }
}

/// Gathers up to 2k candidates and then halves them, which raises the bar so that most logits cost one comparison.
void Sampler::keep_top_k(std::span<const float> logits, size_t k) {
  const auto cut = [&] {
    std::nth_element(candidates_.begin(), candidates_.begin() + k - 1, candidates_.end());
    candidates_.resize(k);
  };
  candidates_.clear();
  float bar = -kInfinity;
  for (size_t token = 0; token < logits.size(); ++token) {
    if (logits[token] <= bar) [[likely]]
      continue;
    if (!std::isfinite(logits[token]))
      fail("the model computed a logit of ", logits[token], ": its file may be damaged");
    candidates_.push_back({logits[token], static_cast<Token>(token)});
    if (candidates_.size() < 2 * k) continue;
    cut();
    bar = candidates_.back().logit;
  }
  if (candidates_.size() > k) cut();
}

/// Both keep the likeliest few, so min-p can go first and leave less to sort. Weights are relative to the highest.
void Sampler::keep_top_p_and_min_p(float highest) {
  double total = 0;
  for (const Candidate& candidate : candidates_) total += std::exp(candidate.logit - highest);
  // Candidates lighter than this cannot add up to the share that top-p leaves out.
  const double negligible = (1 - settings_.top_p) * total / candidates_.size();
  const double lowest = highest + std::log(std::max<double>(settings_.min_p, negligible));
  std::erase_if(candidates_, [&](const Candidate& candidate) { return candidate.logit < lowest; });
  if (settings_.top_p == 1) return;

  std::sort(candidates_.begin(), candidates_.end());
  size_t kept = 0;
  for (double weight = 0; kept < candidates_.size() && (kept == 0 || weight < settings_.top_p * total); ++kept) {
    weight += std::exp(candidates_[kept].logit - highest);
  }
  candidates_.resize(kept);
}

Token Sampler::draw(float highest) {
  if (candidates_.size() == 1) return candidates_.front().token;
  running_weights_.clear();
  double total = 0;
  for (const Candidate& candidate : candidates_)
    running_weights_.push_back(total += std::exp((candidate.logit - highest) / settings_.temperature));
  // The standard distributions differ between libraries, and a seed should give the same text everywhere.
  const double point = total * std::ldexp(random_() >> 11, -53);
  return candidates_[std::upper_bound(running_weights_.begin(), running_weights_.end() - 1, point) -
                     running_weights_.begin()]
      .token;
}

}  // namespace quern
