#pragma once

#include "engine/generation/sampler.h"
#include "engine/session_state.h"

namespace quern {

/// Guesses one reply's next tokens with a session's draft model. It rests for ever longer while that does not pay.
/// Costs are in passes of the main model.
class ModelDrafter {
 public:
  /// It takes the draft model's sequence of that number.
  ModelDrafter(Session::State& target, int sequence);
  ModelDrafter(const ModelDrafter&) = delete;
  ModelDrafter& operator=(const ModelDrafter&) = delete;

  /// Adds up to `most` tokens to `draft`, each of which costs `row_cost` to check.
  void guess(std::span<const Token> text, int most, float row_cost, std::vector<Token>& draft);

  /// Of the latest guess.
  void learn(int accepted);

  /// Leaves what it has read to the cache.
  void release();

 private:
  std::span<float> read(std::span<const Token> tokens, int outputs);
  std::span<float> catch_up(std::span<const Token> text, int more);

  Session::State& state_;
  int index_;
  Sequence& sequence_;
  int target_vocabulary_;
  float pass_cost_;
  Sampler sampler_;
  std::vector<ScoredToken> likeliest_;
  int drafted_ = 0;
  float spent_ = 0;
  float hit_rate_ = 0.7F;
  float balance_ = 0;  ///< what the recent guesses have saved
  int rest_ = 0;       ///< passes to sit out
  int next_rest_;
};

}  // namespace quern
