#pragma once

#include <random>
#include <span>
#include <vector>

#include "quern/sampling.h"
#include "quern/vocabulary.h"

namespace quern {

class Sampler {
 public:
  /// Fails for a setting that is out of its range.
  explicit Sampler(const Sampling& settings);

  /// Picks the token that follows `history`, and may change the logits. Fails if one is NaN.
  Token pick(std::span<float> logits, std::span<const Token> history);

 private:
  struct Candidate {
    float logit;
    Token token;

    /// The likelier comes first, and of equals the lower token.
    bool operator<(const Candidate& other) const {
      return logit != other.logit ? logit > other.logit : token < other.token;
    }
  };

  void penalize(std::span<float> logits, std::span<const Token> history);
  void keep_top_k(std::span<const float> logits, size_t k);
  void keep_top_p_and_min_p(float highest);
  Token draw(float highest);

  Sampling settings_;
  std::mt19937_64 random_;
  // These keep their memory from token to token.
  std::vector<Candidate> candidates_;
  std::vector<Token> recent_;
  std::vector<double> running_weights_;
};

}  // namespace quern
